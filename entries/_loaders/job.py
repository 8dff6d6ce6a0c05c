"""What a loader is given, and what it gives back.

An adapter is a module with one or two functions:

    def convert(split: Split, out: Path) -> None     # only if it has a format of its own
    def epochs(job: Job) -> Iterator[Iterable[Batch]]  # endless; closing it ends the workers

If the loader's format is optional, `convert` may write nothing and return the reason as text.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]


class Batch(NamedTuple):
    """Each field is anything that `numpy.asarray` takes. The next batch may reuse its memory."""

    images: Any  # uint8 (B, size, size, 3), RGB
    labels: Any  # (B,)
    ids: Any  # (B,) positions in the split


@dataclass(frozen=True)
class Split:
    """A training split as `run.start()` gives it: class folders of photographs, or one array."""

    folder: Path
    labels: Integers
    paths: list[str]
    """The photographs' paths in a fixed order. The list is empty if the split is an array."""
    images: Bytes | None
    """The array, (N, H, W, 3), mapped from its file."""

    @classmethod
    def read(cls, folder: Path) -> "Split":
        if (folder / "images.npy").exists():
            images = np.asarray(np.load(folder / "images.npy", mmap_mode="r"))
            return cls(folder, np.load(folder / "labels.npy").astype(np.int64), [], images)
        classes = sorted(entry.path for entry in os.scandir(folder))
        files = [sorted(entry.path for entry in os.scandir(each)) for each in classes]
        labels = np.repeat(np.arange(len(files), dtype=np.int64), [len(each) for each in files])
        return cls(folder, labels, [path for each in files for path in each], None)


@dataclass(frozen=True)
class Job:
    """An epoch is every wanted sample once, over all ranks, in a new order and newly augmented.

    A photograph gets `augment.random_box`, scaled to `size`. An image of an array is shifted by
    up to `augment.PAD` pixels each way, with black edges. Either is mirrored half of the time.
    """

    split: Split
    place: str
    """The folder to read: `convert`'s output or the split, or a copy of either at s3://..."""
    batch_size: int
    """The batch size of one rank. A few batches of an epoch may be short."""
    workers: int
    """The number of processes or threads. With 0, the caller does the work, if possible."""
    seed: int
    size: int = 224
    smallest: float = 0.08
    """The smallest fraction of a photograph's area that a crop may cover."""
    classes: list[int] | None = None
    """Only samples with these labels are wanted."""
    rank: int = 0
    world_size: int = 1
    """The number of ranks. If it is above 1, torch.distributed is already initialised."""
    options: dict[str, Any] = field(default_factory=dict)
    """The `options` block of the loader's file in conf/loader."""

    @property
    def remote(self) -> bool:
        return self.place.startswith("s3://")

    def wanted(self) -> Integers:
        """The positions of the wanted samples."""
        labels = self.split.labels
        return np.flatnonzero(np.isin(labels, labels if self.classes is None else self.classes))

    def order(self, epoch: int) -> Integers:
        """This rank's samples for one epoch, for a library that leaves the sampling to its user."""
        shuffled = np.random.default_rng([self.seed, epoch]).permutation(self.wanted())
        return shuffled[self.rank :: self.world_size]
