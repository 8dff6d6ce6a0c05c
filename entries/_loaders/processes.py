"""A pool of processes that write to one shared buffer.

Python's own pools have named semaphores, which stay in /dev/shm when a run is killed. Forked
workers would keep a second copy of all the memory that training then changes. These are spawned,
and have only a pipe each, so they also end when their parent does.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from _loaders.job import Bytes

Task = Callable[[Bytes], None]
Wait = Callable[[], object]
SPAWN = multiprocessing.get_context("spawn")


def shared_buffer(size: int) -> Any:
    return SPAWN.RawArray("B", size)


@contextmanager
def pool(buffer: Any, count: int) -> Iterator[Callable[[Task], Wait]]:
    """Yield a function that starts a task. Wait for the tasks in the order that they started."""
    pipes = []
    # NumPy and OpenCV would each start a thread for every core, in every worker.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for _ in range(count):
        ours, theirs = SPAWN.Pipe()
        SPAWN.Process(target=_work, args=(buffer, theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    turns = cycle(pipes)

    def submit(task: Task) -> Wait:
        with suppress(ConnectionError):  # The wait reports a worker that has died.
            (pipe := next(turns)).send(task)
        return partial(_wait, pipe)

    try:
        yield submit
    finally:
        for pipe in pipes:
            pipe.close()


def _wait(pipe: Connection) -> None:
    try:
        error = pipe.recv()
    except (EOFError, ConnectionError):
        raise OSError("a worker of the loader has died, perhaps for want of memory") from None
    if error:
        raise error


def _work(buffer: Any, pipe: Connection) -> None:
    with suppress(EOFError, ConnectionError):
        while task := pipe.recv():
            try:
                task(np.ctypeslib.as_array(buffer))
            except Exception as error:
                pipe.send(error)
            else:
                pipe.send(None)
