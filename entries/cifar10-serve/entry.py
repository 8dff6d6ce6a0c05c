"""Serves `cifar10-sprint`'s network in int8, with extra views only for uncertain images."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from _common import engines
from _common.sprint_network import restore
from _common.voting import Images, Logits, lead, rounds, summed, vote
from folded import Folded

from dawnbench.entry import Items, Predictor, Saved

IMAGES_FOR_RANGES = 256
THRESHOLDS = "sure.json"


def prepare(saved: Saved, training_items: Items, out: Path) -> None:
    model, images = Folded(restore(saved.assets["model"])), training_items.items
    for size in batch_sizes(saved.config.views):
        sample = np.resize(images, (IMAGES_FOR_RANGES // size, size, *images.shape[1:]))
        engines.export(saved, model, list(sample), out / f"batch-{size}")
    sure = []
    if len(saved.config.views) > 1:
        sure = thresholds(restored(saved, out), images, saved.config.views, saved.config.caught)
    # A network that fits its training images well leaves too few overturned answers to judge by.
    least = [saved.config.least_margin / count for count in saved.config.views]
    (out / THRESHOLDS).write_text(json.dumps(list(map(max, sure, least))))


def load(saved: Saved) -> Predictor:
    logits_of, views = restored(saved, saved.folder), saved.config.views
    sure = json.loads((saved.folder / THRESHOLDS).read_text())
    for size in batch_sizes(views):  # the referee's warm-up may not reach the later rounds
        logits_of(np.zeros((size, 32, 32, 3), np.uint8))
    return lambda items: [vote(logits_of, image[None], views, sure)[0] for image in items]


def batch_sizes(views: list[int]) -> set[int]:
    """Return the rounds' batch sizes. Each gets its own model, as a fixed shape is faster."""
    return {added.stop - added.start for added in rounds(views)}


def restored(saved: Saved, folder: Path) -> Callable[[Images], Logits]:
    sizes = batch_sizes(saved.config.views)
    models = {size: engines.restore(saved, folder / f"batch-{size}") for size in sizes}
    return lambda images: models[len(images)](images)


def thresholds(
    logits_of: Callable[[Images], Logits], images: Images, views: list[int], caught: float
) -> list[float]:
    """For each round but the last, find the margin below which an image needs more views.

    An early answer is "overturned" if the sum over all views gives another class. The threshold is
    the `caught` quantile of the margins of the overturned answers. Training images can be used for
    this: few of them have small margins, but those few are overturned about as often as validation
    images with the same margins.
    """
    each = [
        [summed(logits_of, image[None], added)[0] for image in images] for added in rounds(views)
    ]
    *early, last = np.cumsum(each, axis=0)  # (rounds, images, classes)
    sure = []
    for sums, count in zip(early, views, strict=False):
        overturned = lead(sums)[sums.argmax(axis=1) != last.argmax(axis=1)] / count
        sure.append(float(np.quantile(overturned, caught)) if len(overturned) else math.inf)
    return sure
