"""What `run.steps` does in a profiled run: it times a window of steps, and has them traced."""

import json
import resource
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from dawnbench.entry import tracers

Item = TypeVar("Item")
# Starting a tracer is a pause in which a loader's queue fills. These steps empty it again.
LEAD_STEPS = 4


class WindowClosed(BaseException):
    """Ends `train`, when only the window was wanted."""


def timings_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.json"


def trace_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.trace.json.gz"


class Recorder:
    def __init__(self, settings: dict[str, Any], device: str, rank: int) -> None:
        self._settings, self._device, self._rank = settings, device, rank
        self._first, self._end = settings["skip"], settings["skip"] + settings["steps"]
        self._taken = 0
        self._tracer: tracers.Tracer | None = None
        self._seconds: dict[str, list[float]] = {tracers.DATA: [], tracers.STEP: []}
        self._closed = False

    def steps(self, items: Iterable[Item]) -> Iterator[Item]:
        """The count goes on from one call to the next, so a window may span epochs."""
        iterator: Iterator[Item] | None = None
        while True:
            self._before_step()
            try:
                with self._timed(tracers.DATA):
                    iterator = iter(items) if iterator is None else iterator  # may start workers
                    item = next(iterator)
            except StopIteration:
                return
            self._taken += 1
            with self._timed(tracers.STEP, self._taken - 1):
                try:
                    yield item
                except GeneratorExit:  # the loop was left, which ends its step too
                    return
                if self._tracer and self._taken == self._end:
                    self._tracer.synchronize()

    def _before_step(self) -> None:
        if self._taken >= self._end:
            self.close()
            if self._settings["stop"]:
                raise WindowClosed
        elif not self._tracer and self._taken >= self._first - LEAD_STEPS:
            self._tracer = tracers.start(self._device, self._settings["wrapper"])
        if self._tracer and self._taken == self._first:
            self._tracer.synchronize()

    @contextmanager
    def _timed(self, phase: str, step: int | None = None) -> Iterator[None]:
        if not self._tracer or (self._taken if step is None else step) < self._first:
            yield
            return
        with self._tracer.span(phase):
            began = time.perf_counter()
            yield
            self._seconds[phase].append(time.perf_counter() - began)

    def close(self) -> None:
        """Write what has been recorded, which is less than the window if training was short."""
        if self._closed:
            return
        self._closed, tracer, self._tracer = True, self._tracer, None
        folder = Path(self._settings["folder"])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        steps = self._seconds[tracers.STEP]
        timings = {
            "taken": self._taken,
            "data_seconds": self._seconds[tracers.DATA][: len(steps)],
            "step_seconds": steps,
            "peak_memory_bytes": peak if sys.platform == "darwin" else peak * 1024,
            "peak_gpu_memory_bytes": tracer.peak_gpu_bytes() if tracer else None,
        }
        if tracer:
            tracer.stop(trace_file(folder, self._rank))
        timings_file(folder, self._rank).write_text(json.dumps(timings))
