"""PyTorch's DataLoader with Pillow, persistent workers and uint8 batches."""

import random
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from _loaders import augment
from _loaders.job import Batch, Job


class Samples(Dataset[Batch]):
    """One index loads a whole batch, which avoids a tensor and a collation for each sample."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __getitem__(self, order: tuple[list[int], int]) -> Batch:
        (ids, seed), job, split = order, self.job, self.job.split
        draw = random.Random(seed)
        if split.images is None:
            images = [augment.cropped(split.paths[i], job.size, job.smallest, draw) for i in ids]
        else:
            images = [augment.shifted(split.images[i], draw) for i in ids]
        # A tensor leaves the worker through shared memory, where an array would be pickled.
        stacked: Tensor = torch.from_numpy(np.stack(images))
        return Batch(stacked, split.labels[ids].tolist(), ids)


class Orders(Sampler[tuple[list[int], int]]):
    """The ids of each batch of the next epoch, and a seed for its augmentation."""

    def __init__(self, job: Job) -> None:
        self.job, self.epoch = job, 0
        self.draw = random.Random(f"{job.seed} {job.rank}")

    def __iter__(self) -> Iterator[tuple[list[int], int]]:
        self.epoch += 1
        ids, size = self.job.order(self.epoch).tolist(), self.job.batch_size
        for first in range(0, len(ids), size):
            yield ids[first : first + size], self.draw.getrandbits(64)


def as_it_is(batch: Batch) -> Batch:
    return batch


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    loader = DataLoader(
        Samples(job),
        batch_size=None,
        sampler=Orders(job),
        collate_fn=as_it_is,  # type: ignore[arg-type]
        num_workers=job.workers,
        persistent_workers=job.workers > 0,
        prefetch_factor=job.options["prefetch"] if job.workers else None,
    )
    while True:
        yield loader
