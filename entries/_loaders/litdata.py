"""LitData: chunks that its own loader maps into memory, or fetches ahead from S3."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from litdata import StreamingDataLoader, StreamingDataset
from litdata.streaming import Cache, downloader

from _loaders import records
from _loaders.job import Batch, Job, Split

# Its downloader refuses an endpoint without TLS, and has no setting for one.
downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True


def convert(split: Split, out: Path) -> None:
    # `Cache` is the writer that `optimize` uses. `optimize` itself would stage the chunks in a
    # second folder. Files are stored as bytes, because LitData's image types decode with
    # torchvision.
    shards = records.shards(split)
    chunks = Cache(str(out), chunk_size=len(shards[0]))
    for row, record in enumerate(records.packed(split, np.concatenate(shards))):
        chunks[row] = record
    chunks.done()
    chunks.merge()


def streamed(job: Job) -> Iterator[Iterable[Batch]]:
    with tempfile.TemporaryDirectory() as downloads:
        dataset = StreamingDataset(
            job.place,
            cache_dir=downloads,
            shuffle=True,
            seed=job.seed,
            drop_last=False,
            item_shuffle_window="full",
            batch_decode=0,
        )
        loader = StreamingDataLoader(
            dataset,
            batch_size=job.batch_size,
            collate_fn=records.Collate(job),
            num_workers=job.workers,
            persistent_workers=job.workers > 0,
            prefetch_factor=job.options["prefetch"] if job.workers else None,
        )
        while True:
            yield loader
            # Delete the downloads, so that each epoch reads from S3.
            for chunk in Path(downloads).rglob("*.bin"):
                chunk.unlink(missing_ok=True)


def picked(job: Job, epoch: int) -> Iterator[list[records.Record]]:
    """LitData filters only while it writes, so the wanted classes are read by index."""
    dataset = StreamingDataset(job.place, batch_decode=0)
    for rows in records.rows(job, epoch):
        yield [dataset[row] for row in rows]


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    return streamed(job) if job.classes is None else records.in_workers(job, partial(picked, job))
