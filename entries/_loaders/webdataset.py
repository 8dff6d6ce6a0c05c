"""WebDataset: tar shards, streamed and batched in PyTorch's workers."""

import random
import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import webdataset as wds

from _loaders import records
from _loaders.job import Batch, Job, Split

SHARD = "{:06}.tar"
# WebDataset reads S3 through a shell command. The keys reach curl through a pipe, because any user
# can see a command's arguments.
CURL = (
    r"pipe:printf '%s\n' "
    '"--user $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" '
    '"${AWS_SESSION_TOKEN:+--header x-amz-security-token:$AWS_SESSION_TOKEN}" | '
    'curl --config - --silent --fail --aws-sigv4 "aws:amz:$AWS_REGION:s3" '
    '--header "x-amz-content-sha256: UNSIGNED-PAYLOAD" "${AWS_ENDPOINT_URL%/}"/'
)


def convert(split: Split, out: Path) -> None:
    # Python's tar reader is slow on headers, so each sample gets only one: the label is part of the
    # file name, and an integer mtime avoids an extended header.
    for number, ids in enumerate(records.shards(split)):
        with wds.TarWriter(str(out / SHARD.format(number)), encoder=False, mtime=0) as shard:
            for data, label, i in records.packed(split, ids):
                shard.write({"__key__": f"{label}/{i}", "image": data})


def unpacked(sample: dict[str, Any]) -> records.Record:
    label, i = sample["__key__"].split("/")
    return sample["image"], int(label), int(i)


def read(job: Job, urls: list[str], epoch: int) -> Iterable[list[records.Record]]:
    folders = tuple(f"{label}/" for label in job.classes or [])
    select = None if job.classes is None else lambda name: name.startswith(folders)
    draw = random.Random(f"{job.seed} {epoch} {records.reader(job)}")
    batches: Iterable[list[records.Record]] = wds.DataPipeline(
        wds.SimpleShardList(urls, seed=f"{job.seed} {epoch}"),  # the same order in every reader
        wds.split_by_node,
        wds.split_by_worker,
        wds.tarfile_to_samples(select_files=select),
        wds.shuffle(job.options["shuffle"], rng=draw),
        wds.map(unpacked),
        wds.batched(job.batch_size, collation_fn=None),
    )
    return batches


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    place = CURL + shlex.quote(job.place.removeprefix("s3://")) if job.remote else job.place
    urls = [f"{place}/{SHARD.format(number)}" for number in range(len(records.shards(job.split)))]
    return records.in_workers(job, partial(read, job, urls))
