"""ImageNet in any framework: its files, its statistics and the size of the training crops."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dawnbench.entry import Config

CLASSES = {"imagenet": 1000, "imagenette": 10}  # by task: set-up cannot count the folders yet
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # of the red, green and blue bytes
SIZE_STEP = 32  # a ResNet halves its input five times, and kernels are chosen once for each size


def list_images(data: Path) -> tuple[list[str], NDArray[np.int64]]:
    """Every file of the training split in a fixed order, and the index of each one's class."""
    folders = sorted(entry.path for entry in os.scandir(data))
    files = [sorted(entry.path for entry in os.scandir(folder)) for folder in folders]
    labels = np.repeat(np.arange(len(files), dtype=np.int64), [len(each) for each in files])
    return [path for each in files for path in each], labels


def all_sizes(sizes: Config) -> list[int]:
    """Every size that a run trains on, in order."""
    if not SIZE_STEP <= sizes.first <= sizes.last:
        raise ValueError(f"sizes.first is {sizes.first}; use {SIZE_STEP} to sizes.last")
    return [*range(sizes.first, sizes.last, SIZE_STEP), sizes.last]


def size_at(sizes: Config, progress: float) -> int:
    """The side of the training crops, `progress` (0 to 1) of the way through a run."""
    ladder = all_sizes(sizes)
    return ladder[round(float(np.interp(progress, sizes.growing, (0, len(ladder) - 1))))]
