"""What the formats that pack a split into shards of records have in common.

A split is sorted by class and a shard is read from end to end, so records are stored in one fixed
shuffled order. A record's row is its position in that order; its id is its position in the split.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from _loaders import augment
from _loaders.job import Batch, Integers, Job, Split

# The most records in a shard: about 110 MB of ImageNet, or 50 MB of CIFAR-10.
PHOTOGRAPHS, IMAGES = 1024, 16384
READERS = 16  # the number of shards is a multiple of this, so workers and ranks get equal shares

Record = tuple[bytes, int, int]  # a photograph's file or an image's pixels, its label, its id


def shards(split: Split) -> list[Integers]:
    """The ids in each shard, in the order of their rows."""
    count, most = len(split.labels), PHOTOGRAPHS if split.images is None else IMAGES
    parts = min(count, READERS * math.ceil(count / most / READERS))
    return np.array_split(np.random.default_rng(0).permutation(count), parts)


def packed(split: Split, ids: Integers) -> Iterator[Record]:
    for i in ids.tolist():
        images = split.images
        data = Path(split.paths[i]).read_bytes() if images is None else images[i].tobytes()
        yield data, int(split.labels[i]), i


def reader(job: Job) -> tuple[int, int]:
    """Return this worker's index among the workers of all ranks, and their total number."""
    worker = get_worker_info()
    number = job.rank + job.world_size * (worker.id if worker else 0)
    return number, job.world_size * max(job.workers, 1)


def rows(job: Job, epoch: int) -> Iterator[list[int]]:
    """This reader's batches of wanted rows, for a library that reads by index.

    It takes one shard at a time, as such a library loads a whole chunk for a row and keeps few.
    """
    (number, readers), parts = reader(job), shards(job.split)
    ends = np.cumsum([len(ids) for ids in parts])
    spans = np.split(np.arange(ends[-1]), ends[:-1])
    wanted = np.isin(np.concatenate(parts), job.wanted())
    draw = np.random.default_rng([job.seed, epoch])
    mine = [spans[shard] for shard in draw.permutation(len(spans))[number::readers]]
    order = [row for span in mine for row in draw.permutation(span[wanted[span]]).tolist()]
    for first in range(0, len(order), job.batch_size):
        yield order[first : first + job.batch_size]


class Collate:
    """Decodes and augments a batch of records, in the worker that read them."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.draw: random.Random | None = None

    def __call__(self, records: list[Record]) -> Batch:
        job, array = self.job, self.job.split.images
        # The generator is created in the persistent worker, so each worker has its own stream.
        draw = self.draw = self.draw or random.Random(f"{job.seed} {reader(job)}")
        data, labels, ids = zip(*records, strict=True)
        if array is None:
            images = [augment.cropped(file, job.size, job.smallest, draw) for file in data]
        else:
            pixels = np.frombuffer(b"".join(data), np.uint8).reshape(-1, *array.shape[1:])
            images = [augment.shifted(image, draw) for image in pixels]
        # A tensor leaves the worker through shared memory, where an array would be pickled.
        return Batch(torch.from_numpy(np.stack(images)), labels, ids)


class Stream(IterableDataset[list[Record]]):
    """Each worker's copy counts epochs itself, because a persistent worker gets no updates."""

    def __init__(self, read: Callable[[int], Iterable[list[Record]]]) -> None:
        self.read, self.epoch = read, 0

    def __iter__(self) -> Iterator[list[Record]]:
        self.epoch += 1
        return iter(self.read(self.epoch))


def in_workers(
    job: Job, read: Callable[[int], Iterable[list[Record]]]
) -> Iterator[Iterable[Batch]]:
    """Endless epochs from PyTorch's workers, each of which calls `read(epoch)` for its batches."""
    loader = DataLoader(
        Stream(read),
        batch_size=None,
        collate_fn=Collate(job),
        num_workers=job.workers,
        persistent_workers=job.workers > 0,
        prefetch_factor=job.options["prefetch"] if job.workers else None,
    )
    while True:
        yield loader
