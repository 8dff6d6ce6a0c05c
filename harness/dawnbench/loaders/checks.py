"""The checks that a loader must pass before it is timed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from dawnbench.loaders import chart
from dawnbench.loaders.splits import Split

PAD, SMALLEST, WIDEST, TRIES = 4, 0.08, 4 / 3, 10
# Mean differences from the reference decode, in levels of 255.
USUAL_ERROR, WORST_ERROR = 1.8, 5.0
FALSE_ALARM = 1e-7  # the chance that a correct distribution is refused
SIMULATED = 20_000
EVERY_SHIFT_IN = 200  # this many images lack some shift with less than the chance FALSE_ALARM
SMALLEST_BATCH = 8  # a smaller batch may recur in the next epoch by chance

Table = NDArray[Any]


class Refused(Exception):
    """A loader failed a check. The message has no subject: "dropped 3 of 100 samples"."""


@dataclass
class Epoch:
    """One epoch of all ranks, concatenated. `images` holds a sample by id, in arrival order."""

    ids: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    images: dict[int, NDArray[np.uint8]] = field(default_factory=dict)


def samples(epoch: Epoch, split: Split, wanted: NDArray[np.int64], batch_size: int) -> None:
    """Check that each wanted sample came exactly once, with its label."""
    given, counts = np.unique(epoch.ids, return_counts=True)
    if len(extra := np.setdiff1d(given, wanted)):
        raise Refused(f"gave {len(extra):,} samples that were not wanted, such as {extra[0]}")
    if len(repeated := given[counts > 1]):
        raise Refused(f"repeated {len(repeated):,} samples in an epoch, such as {repeated[0]}")
    if len(dropped := np.setdiff1d(wanted, given)):
        raise Refused(f"dropped {len(dropped):,} of {len(wanted):,} samples, such as {dropped[0]}")
    if len(epoch.labels) != len(epoch.ids):
        raise Refused(f"gave {len(epoch.labels):,} labels for {len(epoch.ids):,} samples")
    if len(wrong := np.extract(split.labels[epoch.ids] != epoch.labels, epoch.ids)):
        raise Refused(f"mislabelled {len(wrong):,} samples, such as {wrong[0]}")
    if max(epoch.sizes) > batch_size:
        raise Refused(f"gave a batch of {max(epoch.sizes):,} where {batch_size:,} were asked for")


def order(first: Epoch, second: Epoch, batch_size: int) -> None:
    """Check the shuffle. Reordering whole batches, or only within each batch, is not enough."""
    kept = len(set(pairwise(first.ids)) & set(pairwise(second.ids))) / (len(first.ids) - 1)
    if kept > 0.5:
        raise Refused(f"kept its order: {kept:.0%} of the samples followed the same one as before")
    before, after = (_batches(epoch, max(batch_size, SMALLEST_BATCH)) for epoch in (first, second))
    if len(before & after) > max(len(before) / 2, 2):
        raise Refused(f"kept its batches: {len(before & after):,} had the same samples as before")
    labels = np.array(first.labels)
    alike = np.mean(labels[1:] == labels[:-1])
    chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    if alike - chance > max((1 - chance) / 2, _bound(len(labels))):
        raise Refused(f"did not mix the classes: {alike:.0%} of the samples followed one of theirs")


def _batches(epoch: Epoch, size: int) -> set[frozenset[int]]:
    batches = np.split(epoch.ids, np.cumsum(epoch.sizes))
    return {frozenset(ids) for ids in batches if len(ids) == size}


def _bound(count: int) -> float:
    """The Dvoretzky-Kiefer-Wolfowitz bound on a sample's distance from its distribution."""
    return math.sqrt(math.log(2 / FALSE_ALARM) / (2 * count))


def augmentation(first: Epoch, second: Epoch, split: Split) -> None:
    """Check the pixels, and that crops are random as in `_loaders.augment` and never reused."""
    shown = [(id_, epoch.images[id_]) for epoch in (first, second) for id_ in first.images]
    if split.images is None:
        names = ("area", "shape", "distance from the left", "distance from the top", "mirroring")
        drawn, usual, tolerance = *_boxes(shown, split), 0.02
    else:
        names = ("shift up or down", "shift sideways", "mirroring")  # type: ignore[assignment]
        drawn = np.array([_shift(id_, image, split.images[id_]) for id_, image in shown])
        usual, tolerance = np.indices((2 * PAD + 1, 2 * PAD + 1, 2)).reshape(3, -1).T * 1.0, 0
    for name, own, right in zip(names, drawn.T, usual.T, strict=True):
        lacking = not tolerance and len(own) >= EVERY_SHIFT_IN and set(own) != set(right)
        if lacking or _distance(own, right, tolerance) > _bound(len(own)):
            raise Refused(
                f"does other augmentation: the {name} is {own.mean():.2f} +- {own.std():.2f}, "
                f"and should be {right.mean():.2f} +- {right.std():.2f}"
            )
    before, after = np.split(drawn, 2)
    pairs = {"in every epoch": (before, after), "as the last image": (before[1:], before[:-1])}
    for when, (a, b) in pairs.items():
        if (np.abs(a - b) <= tolerance).all(axis=1).mean() > 0.4:
            raise Refused(f"gives an image the same augmentation {when}")


def _distance(own: Table, right: Table, tolerance: float) -> float:
    """The Kolmogorov-Smirnov distance, allowing each value to be off by `tolerance`."""
    own, right = np.sort(own), np.sort(right)
    gaps = (
        np.arange(1, len(a) + 1) / len(a) - b.searchsorted(a + tolerance, "right") / len(b)
        for a, b in ((own, right), (right, own))
    )
    return float(max(gap.max() for gap in gaps))


def _shift(id_: int, image: NDArray[np.uint8], source: NDArray[np.uint8]) -> list[float]:
    """Find the (top, left, mirrored) that turns the padded source into the image."""
    padded = np.pad(source, ((PAD, PAD), (PAD, PAD), (0, 0)))
    windows = sliding_window_view(padded, source.shape)[:, :, 0]  # (9, 9, H, W, 3)
    middle = len(source) // 2
    for mirrored, seen in enumerate((image, image[:, ::-1])):
        for top, left in np.argwhere((windows[:, :, middle] == seen[middle]).all(axis=(2, 3))):
            if (windows[top, left] == seen).all():
                return [float(top), float(left), mirrored]
    raise Refused(f"gave pixels for sample {id_} that are not its own, shifted and mirrored")


def _boxes(shown: Sequence[tuple[int, NDArray[np.uint8]]], charts: Split) -> tuple[Table, Table]:
    """Rows of (area, shape, left, top, mirrored) for the loader's crops and for correct ones."""
    sources = {}
    for id_ in dict(shown):
        with Image.open(charts.photographs[id_]) as file:
            sources[id_] = file.convert("RGB")
    crops = [chart.measure(image, sources[id_]) for id_, image in shown]
    errors = np.array([crop.error for crop in crops])
    if np.median(errors) > USUAL_ERROR or errors.max() > WORST_ERROR:
        raise Refused(
            f"gave pixels that differ from the reference decode by {np.median(errors):.1f} levels "
            f"as a rule and {errors.max():.1f} at worst, where {USUAL_ERROR} and {WORST_ERROR} pass"
        )
    sides = np.array([sources[id_].size for id_, _ in shown], float)
    left, top, right, bottom = np.array([crop.box for crop in crops]).T
    across, down = right - left, bottom - top
    shape = np.log(across * sides[:, 0] / (down * sides[:, 1]))
    mirrored = [crop.mirrored for crop in crops]
    return np.column_stack([across * down, shape, left, top, mirrored]), _correct_boxes(sides)


def _correct_boxes(sides: Table) -> Table:
    """Simulate correct crops. This does not use the loaders' `random_box`, so it tests that too."""
    random = np.random.default_rng(0)
    width, height = random.choice(sides, SIMULATED).T
    area = random.uniform(SMALLEST, 1, (TRIES, SIMULATED))
    shape = random.uniform(-1, 1, (TRIES, SIMULATED)) * math.log(WIDEST)
    across = np.sqrt(area * np.exp(shape) * height / width)
    fits = (across <= 1) & (area / across <= 1)
    first = fits.argmax(axis=0), np.arange(SIMULATED)
    left, top, mirrored = random.random((3, SIMULATED))
    left, top = left * (1 - across[first]), top * (1 - area[first] / across[first])
    rows = np.column_stack([area[first], shape[first], left, top, mirrored < 0.5])
    return rows.compress(fits[first], axis=0)
