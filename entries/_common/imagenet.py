"""ImageNet's file list, pixel statistics, and sizes of networks and crops, for either framework."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dawnbench.entry import Config

# The model is built before the data is readable, so the number of classes is fixed by task.
CLASSES = {"imagenet": 1000, "imagenette": 10}
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # of the red, green and blue bytes
# Crop sizes grow by a ResNet's total stride. Each new size makes cuDNN tune its kernels again.
SIZE_STEP = 32
STEM = 64  # channels
BLOCKS_PER_STAGE = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3), 152: (3, 8, 36, 3)}  # He et al., table 1


def stem_channels(width: float) -> int:
    if width <= 0 or STEM * width % 1:
        raise ValueError(f"width is {width}; use a positive multiple of 1/{STEM}, such as 0.5")
    return int(STEM * width)


def list_images(data: Path) -> tuple[list[str], NDArray[np.int64]]:
    """Return the training split's files in a fixed order, and the class index of each."""
    folders = sorted(entry.path for entry in os.scandir(data))
    files = [sorted(entry.path for entry in os.scandir(folder)) for folder in folders]
    labels = np.repeat(np.arange(len(files), dtype=np.int64), [len(each) for each in files])
    return [path for each in files for path in each], labels


def all_sizes(sizes: Config) -> list[int]:
    """Return every crop size that a run trains on, smallest first."""
    if not SIZE_STEP <= sizes.first <= sizes.last:
        raise ValueError(f"sizes.first is {sizes.first}; use {SIZE_STEP} to sizes.last")
    return [*range(sizes.first, sizes.last, SIZE_STEP), sizes.last]


def size_at(sizes: Config, progress: float) -> int:
    """Return the crop size to train on when `progress` (0 to 1) of the run is done."""
    ladder = all_sizes(sizes)
    return ladder[round(float(np.interp(progress, sizes.growing, (0, len(ladder) - 1))))]
