"""TorchData's nodes, on the same sampler and data set as the `pytorch` loader."""

import math
import threading
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from torchdata.nodes import IterableWrapper, ParallelMapper, Prefetcher

from _loaders.job import Batch, Job
from _loaders.pytorch import Orders, Samples


def epochs(job: Job) -> Iterator[Iterable[Batch]]:
    forked = threading.Event()

    def orders() -> Iterator[tuple[list[int], int]]:
        """Chain all epochs into one pass, because nodes start new workers for each pass."""
        forked.wait()  # a worker hangs if it is forked while this thread holds an import's lock
        yield from chain.from_iterable(repeat(Orders(job)))

    node = ParallelMapper(
        IterableWrapper(orders()),
        Samples(job).__getitem__,
        num_workers=job.workers,
        method=job.options["photographs" if job.split.images is None else "arrays"],
        snapshot_frequency=0,  # nothing resumes in the middle of an epoch
    )
    if job.workers:
        node = Prefetcher(node, job.options["prefetch"], snapshot_frequency=0)
    node.reset()
    forked.set()
    count = math.ceil(len(job.order(0)) / job.batch_size)
    while True:
        yield islice(node, count)
