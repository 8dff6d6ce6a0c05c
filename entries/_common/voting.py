"""Test-time augmentation for 32 x 32 images, with more views only for uncertain images."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.uint8]
Logits = NDArray[np.float32]

SIDE = 32
# Each view is (shift down, shift across, -1 if mirrored). The most useful views come first.
VIEWS = [
    *[(0, 0, 1), (0, 0, -1)],
    *[(1, 1, 1), (-1, -1, 1), (-1, 1, -1), (1, -1, -1)],
    *[(1, 1, -1), (-1, -1, -1), (-1, 1, 1), (1, -1, 1)],
]


def _sources(down: int, across: int, mirror: int) -> NDArray[np.intp]:
    line = np.arange(SIDE)
    rows, columns = np.clip([line + down, line[::mirror] + across], 0, SIDE - 1)
    return np.asarray(rows[:, None] * SIDE + columns)


SOURCES = np.stack([_sources(*view) for view in VIEWS])  # (views, 32, 32): each pixel's origin


def summed(logits_of: Callable[[Images], Logits], images: Images, views: slice) -> Logits:
    """Return the (B, classes) logits of (B, 32, 32, 3) images, summed over these views."""
    seen = images.reshape(len(images), -1, 3).take(SOURCES[views], axis=1)  # (B, views, 32, 32, 3)
    logits = logits_of(seen.reshape(-1, SIDE, SIDE, 3))
    sums: Logits = logits.reshape(len(images), -1, logits.shape[1]).sum(axis=1)
    return sums


def lead(logits: Logits) -> Logits:
    """Return each row's margin: its largest logit minus its second largest."""
    ranked = np.sort(logits, axis=1)
    return ranked[:, -1] - ranked[:, -2]


def rounds(views: Sequence[int]) -> list[slice]:
    """Return the slice of VIEWS that each round adds: [1, 2, 6] gives 0:1, 1:2 and 2:6."""
    added = [slice(*ends) for ends in pairwise([0, *views])]
    if not added or not all(new.start < new.stop <= len(VIEWS) for new in added):
        raise ValueError(f"views is {views}; give counts that rise from 1 to at most {len(VIEWS)}")
    return added


def vote(
    logits_of: Callable[[Images], Logits],
    images: Images,
    views: Sequence[int],
    sure: Sequence[float],
) -> list[int]:
    """Classify the images in rounds, with more views in each round.

    An image gets no more views once its mean margin after `views[n]` views is at least `sure[n]`.
    """
    first, *later = rounds(views)
    sums = summed(logits_of, images, first)
    unsure = np.arange(len(images))
    for added, enough in zip(later, sure, strict=True):
        unsure = unsure[lead(sums[unsure]) < enough * added.start]
        if not len(unsure):
            break
        sums[unsure] += summed(logits_of, images[unsure], added)
    classes: list[int] = sums.argmax(axis=1).tolist()
    return classes
