"""Test charts: images whose crops reveal where they were cut and how well they were decoded.

Blue rises from left to right and red from top to bottom, so a crop's colours give its box and
show whether it was mirrored. Each chart has its own random pattern of brightness, so a crop of
another chart, or one that was decoded too coarsely, does not match.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

VERSION = "2"
COUNT = 331  # a prime, so that no count of ranks, workers or rows divides it
SIDES = ((500, 375), (375, 500), (256, 256), (333, 500), (213, 160), (640, 427), (487, 351))
LARGE, LARGE_EVERY = (1000, 750), 4  # large enough for a loader to decode at reduced scale
CROP = 224  # the size of the crops; in much smaller ones, resizing filters differ too much
RAMP = 90  # levels of colour from one edge to the other
GRAIN = 9  # pixels between the pattern's independent values
REFINEMENTS = 3
_TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
Box = NDArray[np.float64]  # left, top, right, bottom


class MeasuredCrop(NamedTuple):
    box: Box  # as fractions of the chart's width and height
    mirrored: bool
    error: float  # the mean difference from Pillow's decode of that box, in levels of 255


def draw(number: int) -> Image.Image:
    random = np.random.default_rng(number)
    width, height = SIDES[number % len(SIDES)] if number % LARGE_EVERY else LARGE
    noise = random.uniform(-34, 34, (height // GRAIN, width // GRAIN))
    pattern = Image.fromarray(noise.astype("f"))
    bright = 128 + np.asarray(pattern.resize((width, height), Image.Resampling.BICUBIC))
    blue, red = np.meshgrid(RAMP * _centres(width), RAMP * _centres(height))
    rgb = np.stack([bright, blue, red], axis=-1) @ np.linalg.inv(_TO_YCC).T
    return Image.fromarray(rgb.round().clip(0, 255).astype(np.uint8))


def measure(crop: NDArray[np.uint8], chart: Image.Image) -> MeasuredCrop:
    colours = crop.astype(np.float32) @ _TO_YCC.T
    left, right = _ends(colours[..., 1].mean(axis=0))
    top, bottom = _ends(colours[..., 2].mean(axis=1))
    if mirrored := left > right:
        left, right, crop = right, left, crop[:, ::-1]
    box, error = np.array([left, top, right, bottom]), 255.0
    # A decoder's rounding tints the ramps and shifts the box. Aligning the pattern corrects that.
    for _ in range(REFINEMENTS):
        box = box.clip(0, 1)
        if (sides := box[2:] - box[:2]).min() < 0.02:
            break
        pixels = tuple(box * (chart.size * 2))
        reference = chart.resize(crop.shape[:2], Image.Resampling.BILINEAR, pixels)
        moves, error = _align(crop, np.asarray(reference, np.float32))
        box += moves / len(crop) * np.tile(sides, 2)
        if np.abs(moves).max() < 0.5:
            break
    return MeasuredCrop(box, mirrored, error)


def _centres(count: int) -> NDArray[np.float64]:
    """The centres of `count` pixels on a side that runs from -0.5 to 0.5."""
    return (np.arange(count) + 0.5) / count - 0.5


def _ends(ramp: NDArray[np.float32]) -> tuple[float, float]:
    """Where a cropped colour ramp begins and ends, as fractions of the whole ramp."""
    span, middle = np.polyfit(_centres(len(ramp)), ramp / RAMP + 0.5, 1)
    return float(middle - span / 2), float(middle + span / 2)


def _align(crop: NDArray[np.uint8], reference: NDArray[np.float32]) -> tuple[Box, float]:
    """Fit how many pixels each edge should move. Also return the error left after the fit."""
    across = _centres(len(crop)).astype(np.float32)
    down_slope, slope = np.gradient(reference.mean(axis=2))
    effects = np.stack([slope, down_slope, slope * across, down_slope * across[:, None]])
    effects, difference = effects.reshape(4, -1), (crop - reference).reshape(-1, 3)
    fit = np.linalg.lstsq(effects @ effects.T, effects @ difference.mean(axis=1), rcond=None)[0]
    shift, stretch = fit.reshape(2, 2)
    moves = np.concatenate([shift - stretch / 2, shift + stretch / 2])
    return moves, float(np.abs(difference - (fit @ effects)[:, None]).mean())
