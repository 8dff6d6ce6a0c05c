"""`run.steps` in a profiled run. With skip=10 and steps=20 it times steps 11-30 and traces 31-50.

A framework's profiler slows a step and takes memory, so it is off while those two are measured.
"""

import gzip
import json
import os
import re
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from dawnbench.entry import Training
from dawnbench.entry.link import descendants
from dawnbench.profiling.worker import tracers

Item = TypeVar("Item")
TRACE_OPENING, TRACE_ENDING = '{"traceEvents": [', "]}"


class WindowClosed(BaseException):
    """Raised inside `train` to end it after the last traced step."""


def decorate(train: Callable[[Training], None], settings: Any) -> Callable[[Training], None]:

    def profiled(run: Training) -> None:
        recorder = Recorder(settings, run.device, run.rank)
        run._steps = recorder.steps
        with suppress(WindowClosed):
            train(run)
        recorder.close()

    return profiled


def timings_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.json"


def trace_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.trace.json.gz"


def peak_memory_bytes() -> int:
    """This process's peak memory, plus on Linux the private memory that its workers hold now."""
    # On Linux, `getrusage` would include the peak of the process that started this one.
    if own := _bytes_listed(Path("/proc/self/status"), "VmHWM"):
        listings = (Path(f"/proc/{worker}/smaps_rollup") for worker in descendants(os.getpid()))
        return own + sum(_bytes_listed(path, "Private_Clean|Private_Dirty") for path in listings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _bytes_listed(path: Path, names: str) -> int:
    with suppress(OSError):
        sizes = re.findall(rf"^(?:{names}):\s*(\d+) kB", path.read_text("latin-1"), re.MULTILINE)
        return 1024 * sum(map(int, sizes))
    return 0


@contextmanager
def _silenced() -> Iterator[None]:
    """Hide the lines that a framework's profiler prints whenever it is restarted."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class Recorder:
    def __init__(self, settings: dict[str, Any], device: str, rank: int) -> None:
        self._settings, self._device, self._rank = settings, device, rank
        self._folder = Path(settings["folder"])
        self._separator = ""
        self._append_to_trace(TRACE_OPENING)
        # These are ranges of step numbers, from 0. The tracer is on for one piece at a time.
        self._timed = self._traced = range(settings["skip"], settings["skip"] + settings["steps"])
        self._piece = range(0)
        self._taken = 0
        self._tracer: tracers.Tracer | None = None
        self._seconds: dict[str, list[float]] = {tracers.DATA: [], tracers.STEP: []}
        self._memory: dict[str, int | None] = {}
        self._closed = False

    def steps(self, items: Iterable[Item]) -> Iterator[Item]:
        """The count goes on from one call to the next, so a window may span epochs."""
        iterator: Iterator[Item] | None = None
        while True:
            self._before(step := self._taken)
            try:
                with self._recorded(tracers.DATA, step):
                    iterator = iter(items) if iterator is None else iterator  # may start workers
                    item = next(iterator)
            except StopIteration:
                return
            self._taken += 1
            with self._recorded(tracers.STEP, step):
                try:
                    yield item
                except GeneratorExit:  # the loop was left, which ends its step too
                    return
                if self._tracer and self._taken in (self._timed.stop, self._piece.stop):
                    self._tracer.synchronize()

    def _before(self, step: int) -> None:
        if step < self._timed.start:
            return
        if not self._tracer:  # by now the entry has imported its framework
            self._tracer = tracers.choose(self._device, self._settings["wrapper"])
            self._tracer.synchronize()
            # A run that trains to the end reports no times, so it traces the window itself.
            if self._tracer.slows_steps and self._settings["stop"]:
                self._traced = range(self._timed.stop, self._timed.stop + len(self._timed))
        if step >= self._timed.stop:
            self._read_memory()
        if step >= self._traced.stop:
            self.close()
            if self._settings["stop"]:
                raise WindowClosed
        elif step in self._traced and step not in self._piece:
            with _silenced() if self._piece else nullcontext():
                self._collect()
                self._tracer.begin()
            self._piece = range(step, min(step + self._tracer.steps_at_once, self._traced.stop))

    @contextmanager
    def _recorded(self, phase: str, step: int) -> Iterator[None]:
        with self._tracer.span(phase) if self._tracer and step in self._piece else nullcontext():
            began = time.perf_counter()
            yield
            if step in self._timed:
                self._seconds[phase].append(time.perf_counter() - began)

    def _read_memory(self) -> None:
        self._memory = self._memory or {
            "peak_memory_bytes": peak_memory_bytes(),
            "peak_gpu_memory_bytes": self._tracer.peak_gpu_bytes() if self._tracer else None,
        }

    def _collect(self) -> None:
        if self._tracer and self._piece:
            self._piece = range(0)
            if events := ",".join(map(json.dumps, self._tracer.collect())):
                self._append_to_trace(self._separator + events)
                self._separator = ","

    def _append_to_trace(self, line: str) -> None:
        """Each piece is one line of the JSON file, so that the host can parse it alone."""
        with gzip.open(trace_file(self._folder, self._rank), "at", compresslevel=1) as file:
            print(line, file=file)

    def close(self) -> None:
        """Write the timings and finish the trace, even if training ended early."""
        if self._closed:
            return
        self._closed = True
        self._read_memory()
        self._collect()
        self._append_to_trace(TRACE_ENDING)
        steps = self._seconds[tracers.STEP]
        timings = {
            "taken": self._taken,
            "traced": len(range(self._traced.start, min(self._traced.stop, self._taken))),
            "first_traced": self._traced.start + 1,
            "data_seconds": self._seconds[tracers.DATA][: len(steps)],
            "step_seconds": steps,
        }
        timings_file(self._folder, self._rank).write_text(json.dumps(timings | self._memory))
