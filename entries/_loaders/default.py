"""The default loader: workers prefetch uint8 batches into buffers that are reused."""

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

from _loaders import jpeg, processes
from _loaders.augment import PAD
from _loaders.job import Batch, Bytes, Integers, Job
from _loaders.processes import Wait
from _loaders.restarts import convert as convert
from _loaders.restarts import copy_of

Task = TypeVar("Task")

AHEAD = 3  # Batches to prefetch. More are taken if that is needed to keep all workers busy.
PHOTOGRAPHS_AT_ONCE = 32  # the least that is worth a message to a worker
SMALL_IMAGES_AT_ONCE = 512
# A small image's augmentation is a top offset, a left offset and whether it is mirrored.
CHOICES = (2 * PAD + 1, 2 * PAD + 1, 2)

cv2.setNumThreads(0)  # This module runs its own workers, so OpenCV must not start more.


class Order(NamedTuple):
    """The images of one batch. Each crop depends only on its seed, not on the worker or rank."""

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
    """Decode and crop one batch of photographs for each order.

    The workers are processes. Threads would spend much of their time waiting for Python's lock,
    and so would the thread that trains.
    """
    # A worker gets at most one task of a batch, so that few messages wait in its pipe.
    at_once = max(PHOTOGRAPHS_AT_ONCE, math.ceil(job.batch_size / max(job.workers, 1)))
    ahead = max(AHEAD, math.ceil(2 * job.workers / math.ceil(job.batch_size / at_once)))
    # Buffers are reused, because a new array costs a page fault for each of its pages.
    shelf = job.batch_size * job.size**2 * 3
    buffer = processes.shared_buffer((ahead + 2) * shelf)
    shelves, starts = np.ctypeslib.as_array(buffer), cycle(range(0, len(buffer), shelf))

    def plan(order: Order) -> tuple[Batch, list[processes.Task]]:
        files = [copy_of(job.split.paths[i], job.place) for i in order.ids.tolist()]
        photographs = list(zip(files, order.seeds.tolist(), strict=True))
        start, each = next(starts), order.size**2 * 3
        work: list[processes.Task] = [
            partial(_fill, photographs[i : i + at_once], order.size, job.smallest, start + i * each)
            for i in range(0, len(files), at_once)
        ]
        crops = shelves[start : start + len(files) * each].reshape(-1, order.size, order.size, 3)
        return Batch(crops, job.split.labels[order.ids], order.ids), work

    with processes.pool(buffer, job.workers) as submit:
        start = submit if job.workers else lambda task: partial(task, shelves)
        yield from _prefetched(map(plan, orders), start, ahead)


def _fill(
    photographs: list[tuple[str, int]], size: int, smallest: float, start: int, shelves: Bytes
) -> None:
    """Write a crop of each (path, seed) into the buffer, from byte `start` on."""
    crops = shelves[start : start + len(photographs) * size**2 * 3].reshape(-1, size, size, 3)
    for crop, (path, seed) in zip(crops, photographs, strict=True):
        try:
            jpeg.crop_into(crop, path, smallest, random.Random(seed))
        except OSError as error:
            raise OSError(f"cannot decode {path}: {error}") from None


def _shifted(job: Job, orders: Iterable[Order]) -> Iterator[Batch]:
    """Augment an array's images on threads. One order holds several batches, to save hand-overs."""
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

    with ThreadPoolExecutor(job.workers or 1) as pool:

        def start(task: Callable[[], None]) -> Wait:
            return pool.submit(task).result if job.workers else task

        for block in _prefetched(map(plan, orders), start, ahead):
            for first in range(0, len(block.ids), job.batch_size):
                part = slice(first, first + job.batch_size)
                yield Batch(block.images[part], block.labels[part], block.ids[part])


def _prefetched(
    plans: Iterator[tuple[Batch, list[Task]]], start: Callable[[Task], Wait], ahead: int
) -> Iterator[Batch]:
    """Start the tasks of several batches ahead, and yield each batch when its own are done."""
    begun = ((batch, [start(task) for task in work]) for batch, work in plans)
    pending = deque(islice(begun, ahead))
    while pending:
        pending += islice(begun, 1)
        batch, waits = pending.popleft()
        for wait in waits:
            wait()
        yield batch
