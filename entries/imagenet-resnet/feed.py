"""Feeds this rank's crops and labels to the trainer, from the loader that the config names."""

import importlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice

import numpy as np
from _common.imagenet import size_at
from _common.torch_trainer import Trainer
from _loaders.job import Batch, Bytes, Integers, Job, Split

from dawnbench.entry import Training, usable_cores

Pair = tuple[Bytes, Integers]


class Feed:
    def __init__(self, run: Training) -> None:
        """Import the loader's library. Do this before `run.start()`, to keep it off the clock."""
        self.run, self.loader = run, run.config.loader
        os.environ.update({key: str(v) for key, v in self.loader.get("variables", {}).items()})
        self.adapter = importlib.import_module(f"_loaders.{self.loader.name}")

    def batches(self, trainer: Trainer) -> Iterator[Pair]:
        """Start the clock, and return the (crops, labels) of each remaining step."""
        run, config = self.run, self.run.config
        split = Split.read(run.start())
        job = Job(
            split,
            place=str(run.repackaged or split.folder),
            batch_size=trainer.part.stop - trainer.part.start,
            workers=config.cpu_threads or max(usable_cores() // run.world_size, 1),
            seed=run.seed,
            size=config.sizes.last,
            smallest=config.smallest_crop,
            rank=run.rank,
            world_size=run.world_size,
            options=self.loader.get("options", {}),
        )
        count = len(split.labels)
        planned = trainer.remaining(count, seeded_batches(count, config.batch_size, run.seed))
        # A loader prefetches, so its crop sizes cannot follow `trainer.step` as it advances.
        steps = range(trainer.step, trainer.steps)
        sizes = (size_at(config.sizes, step / trainer.steps) for step in steps)
        if self.loader.name != "default":
            return self.from_library(job, sizes, trainer.step)
        # The default loader is given each image's index and seed, so the crops do not depend on the
        # number of ranks or on resuming.
        orders = (
            self.adapter.Order(ids[trainer.part], seeds[trainer.part], size)
            for (ids, seeds), size in zip(planned, sizes, strict=True)
        )
        return ((batch.images, batch.labels) for batch in self.adapter.decoded(job, orders))

    def from_library(self, job: Job, sizes: Iterable[int], step: int) -> Iterator[Pair]:
        """Read from a third-party loader, which shuffles by itself. Each crop size reopens it."""
        for size, equal in groupby(sizes):
            epochs = self.adapter.epochs(replace(job, size=size, seed=(job.seed + step) % 2**31))
            steps = sum(1 for _ in equal)
            yield from islice(full_batches(chain.from_iterable(epochs), job.batch_size), steps)
            epochs.close()
            step += steps


def full_batches(batches: Iterable[Batch], size: int) -> Iterator[Pair]:
    """Yield only full batches, by joining the short batches from the ends of epochs."""
    saved: list[Pair] = []
    for batch in batches:
        crops, classes = np.asarray(batch.images), np.ravel(batch.labels).astype(np.int64)
        if len(crops) == size:
            yield crops, classes
            continue
        saved.append((crops.copy(), classes))
        if sum(len(part) for part, _ in saved) >= size:
            crops, classes = (np.concatenate(parts) for parts in zip(*saved, strict=True))
            saved = [(crops[size:], classes[size:])]
            yield crops[:size], classes[:size]


def seeded_batches(count: int, size: int, seed: int) -> Iterator[tuple[Integers, Integers]]:
    """Yield (image indices, crop seeds) for ever. No file is read, so skipping ahead is cheap."""
    random = np.random.default_rng(seed)
    while True:
        images = random.permutation(count)[count % size :].reshape(-1, size)
        yield from zip(images, random.integers(2**63, size=images.shape), strict=True)
