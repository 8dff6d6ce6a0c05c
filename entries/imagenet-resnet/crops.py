"""Random crops of the training photographs, decoded in threads ahead of the steps."""

import math
import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

WIDEST = 4 / 3  # a crop's sides are at most this unequal
BATCHES_AHEAD = 3
IMAGES_PER_JOB = 8


class Order(NamedTuple):
    """What to decode for one step. Its seeds fix the crops, whichever thread or rank makes them."""

    images: Integers  # (B,) indices into the list of files
    seeds: Integers  # (B,)
    size: int


def random_box(
    width: int, height: int, smallest: float, draw: random.Random
) -> tuple[float, float, float, float]:
    """(left, top, right, bottom) as shares of the sides: a box of random area and shape."""
    area = draw.uniform(smallest, 1) * width * height
    shape = WIDEST ** draw.uniform(-1, 1)
    across, down = math.sqrt(area * shape) / width, math.sqrt(area / shape) / height
    excess = max(across, down, 1)  # a box that does not fit shrinks, and keeps its shape
    across, down = across / excess, down / excess
    left, top = draw.uniform(0, 1 - across), draw.uniform(0, 1 - down)
    return left, top, min(left + across, 1), min(top + down, 1)


def random_crop(path: str, size: int, smallest: float, seed: int) -> Bytes:
    """(size, size, 3) in RGB, mirrored half of the time."""
    draw = random.Random(seed)
    with Image.open(path) as image:
        left, top, right, bottom = random_box(*image.size, smallest, draw)
        # A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size for less work. This picks the
        # smallest scale at which the box still has `size` pixels each way.
        image.draft("RGB", (math.ceil(size / (right - left)), math.ceil(size / (bottom - top))))
        width, height = image.size
        box = (left * width, top * height, right * width, bottom * height)
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        crop = rgb.resize((size, size), Image.Resampling.BILINEAR, box)
    if draw.random() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.asarray(crop)


def decoded(
    paths: Sequence[str], orders: Iterable[Order], smallest: float, threads: int
) -> Iterator[tuple[Order, Bytes]]:
    """Each order with its (B, size, size, 3) crops. Pillow lets go of the GIL while it works."""

    def fill(order: Order, crops: Bytes, first: int) -> None:
        for row in range(first, min(first + IMAGES_PER_JOB, len(crops))):
            path, seed = paths[order.images[row]], int(order.seeds[row])
            try:
                crops[row] = random_crop(path, order.size, smallest, seed)
            except OSError as error:
                raise OSError(f"cannot decode {path}: {error}") from None

    pending: deque[tuple[Order, Bytes, list[Future[None]]]] = deque()

    def oldest() -> tuple[Order, Bytes]:
        order, crops, jobs = pending.popleft()
        for job in jobs:
            job.result()
        return order, crops

    with ThreadPoolExecutor(threads) as pool:
        for order in orders:
            crops = np.empty((len(order.images), order.size, order.size, 3), np.uint8)
            firsts = range(0, len(crops), IMAGES_PER_JOB)
            pending.append((order, crops, [pool.submit(fill, order, crops, i) for i in firsts]))
            if len(pending) > BATCHES_AHEAD:
                yield oldest()
        while pending:
            yield oldest()
