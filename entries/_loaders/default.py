"""The default loader: threads prefetch uint8 batches straight from the training split."""

import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, islice
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from _loaders import jpeg
from _loaders.augment import PAD
from _loaders.job import Batch, Bytes, Integers, Job

Made = TypeVar("Made")

AHEAD = 3  # Batches to prefetch. More are taken if that is needed to keep all threads busy.
PHOTOGRAPHS_AT_ONCE = 8  # the size of one thread's task
SMALL_IMAGES_AT_ONCE = 512
# A small image's augmentation is a top offset, a left offset and whether it is mirrored.
CHOICES = (2 * PAD + 1, 2 * PAD + 1, 2)

cv2.setNumThreads(0)  # This module runs its own threads, so OpenCV must not start more.


class Order(NamedTuple):
    """The images of one batch. Each crop depends only on its seed, not on the thread or rank."""

    ids: Integers  # (B,)
    seeds: Integers  # (B,)
    size: int


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    """Cut all epochs from one continuous stream, so that prefetching does not stop between them."""
    seeds = np.random.default_rng([job.seed, job.rank, 1])
    photographs = job.split.images is None
    step = job.batch_size * (1 if photographs else math.ceil(SMALL_IMAGES_AT_ONCE / job.batch_size))
    orders = (
        Order(ids[first : first + step], drawn[first : first + step], job.size)
        for ids in map(job.order, count())
        for drawn in [seeds.integers(2**63, size=len(ids))]
        for first in range(0, len(ids), step)
    )
    stream = decoded(job, orders) if photographs else _shifted(job, orders)
    batches = math.ceil(len(job.order(0)) / job.batch_size)
    while True:
        yield islice(stream, batches)


def decoded(job: Job, orders: Iterable[Order]) -> Iterator[Batch]:
    """Decode and crop one batch of photographs for each order."""
    paths, ahead = job.split.paths, _batches_ahead(job)
    # Buffers are reused, because a new array costs a page fault for each of its pages.
    shelves = cycle(np.empty((ahead + 2, job.batch_size * job.size**2 * 3), np.uint8))

    def fill(order: Order, crops: Bytes, first: int) -> None:
        for row in range(first, min(first + PHOTOGRAPHS_AT_ONCE, len(crops))):
            path, draw = paths[order.ids[row]], random.Random(int(order.seeds[row]))
            try:
                jpeg.crop_into(crops[row], path, job.smallest, draw)
            except OSError as error:
                raise OSError(f"cannot decode {path}: {error}") from None

    def plan(order: Order) -> tuple[Batch, list[Callable[[], None]]]:
        shape = (len(order.ids), order.size, order.size, 3)
        crops = next(shelves)[: math.prod(shape)].reshape(shape)
        firsts = range(0, len(crops), PHOTOGRAPHS_AT_ONCE)
        work: list[Callable[[], None]] = [partial(fill, order, crops, first) for first in firsts]
        return Batch(crops, job.split.labels[order.ids], order.ids), work

    return _in_threads(map(plan, orders), job.workers, ahead)


def _batches_ahead(job: Job) -> int:
    return max(AHEAD, math.ceil(2 * job.workers * PHOTOGRAPHS_AT_ONCE / job.batch_size))


def _shifted(job: Job, orders: Iterable[Order]) -> Iterator[Batch]:
    """Augment an array's images. One order holds several batches, to amortise the hand-over."""
    images = job.split.images
    assert images is not None
    _, height, width, _ = images.shape
    ahead, most = AHEAD + job.workers, SMALL_IMAGES_AT_ONCE + job.batch_size
    shelves = cycle(np.empty((ahead + 2, most, height, width, 3), np.uint8))
    frames = cycle(np.zeros((ahead + 2, most, height + 2 * PAD, width + 2 * PAD, 3), np.uint8))

    def fill(order: Order, crops: Bytes, frame: Bytes) -> None:
        tops, lefts, mirrored = np.unravel_index(order.seeds % math.prod(CHOICES), CHOICES)
        chosen = images[order.ids]
        # OpenCV mirrors them as one tall image. NumPy would copy byte by byte.
        if len(flips := np.flatnonzero(mirrored)):
            rows = chosen[flips].reshape(-1, width, 3)
            chosen[flips] = cv2.flip(rows, 1).reshape(-1, height, width, 3)
        frame[: len(chosen), PAD:-PAD, PAD:-PAD] = chosen
        windows = sliding_window_view(frame, (height, width, 3), axis=(1, 2, 3))
        crops[:] = windows[np.arange(len(chosen)), tops, lefts, 0]

    def plan(order: Order) -> tuple[Batch, list[Callable[[], None]]]:
        crops = next(shelves)[: len(order.ids)]
        work = partial(fill, order, crops, next(frames))
        return Batch(crops, job.split.labels[order.ids], order.ids), [work]

    for block in _in_threads(map(plan, orders), job.workers, ahead):
        for first in range(0, len(block.ids), job.batch_size):
            part = slice(first, first + job.batch_size)
            yield Batch(block.images[part], block.labels[part], block.ids[part])


def _in_threads(
    plans: Iterator[tuple[Made, list[Callable[[], None]]]], threads: int, ahead: int
) -> Iterator[Made]:
    """Run each plan's tasks on a thread pool, and yield its result when they are all done.

    Threads are enough, because OpenCV, simplejpeg and NumPy release the GIL.
    """
    if not threads:
        for made, work in plans:
            for part in work:
                part()
            yield made
        return
    with ThreadPoolExecutor(threads) as pool:
        begun = ((made, [pool.submit(part) for part in work]) for made, work in plans)
        pending = deque(islice(begun, ahead))
        while pending:
            pending += islice(begun, 1)
            made, parts = pending.popleft()
            for running in parts:
                running.result()
            yield made
