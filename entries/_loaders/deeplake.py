"""Deep Lake: a table of columns, read a batch of rows at a time in PyTorch's workers."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import deeplake

from _loaders import records
from _loaders.job import Batch, Job, Split

# Its Image type is no faster than Pillow, and gives nothing for a PNG in a column of JPEGs, which
# ImageNet has. So the files are stored as bytes.
COLUMNS = {"image": deeplake.types.Bytes(), "label": "int64", "id": "int64"}


def convert(split: Split, out: Path) -> None:
    table = deeplake.create(str(out), schema=COLUMNS)
    for ids in records.shards(split):
        columns = zip(*records.packed(split, ids), strict=True)
        table.append(dict(zip(COLUMNS, map(list, columns), strict=True)))
        table.commit()  # Without a commit, all shards would stay in memory.


def read(job: Job, epoch: int) -> Iterator[list[records.Record]]:
    creds = {"endpoint_url": os.environ["AWS_ENDPOINT_URL"]} if job.remote else None
    table = deeplake.open_read_only(job.place, creds)
    # Picking rows from a column of numbers costs more than reading all of it once.
    images, labels, ids = table["image"], table["label"][:], table["id"][:]
    for rows in records.rows(job, epoch):
        yield list(zip(images[rows], labels[rows].tolist(), ids[rows].tolist(), strict=True))


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    return records.in_workers(job, partial(read, job))
