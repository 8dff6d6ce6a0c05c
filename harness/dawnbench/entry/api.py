"""The objects that the referee hands to an entry's `train`, `prepare` and `load`."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from dawnbench.entry.link import Link

Item = TypeVar("Item")
Predictor = Callable[[Any], Any]
"""A batch of items in; a list, array or tensor with one prediction each out."""


def usable_cores() -> int:
    """Return how many cores this process may run on. `os.cpu_count()` counts the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Config(dict[str, Any]):
    """The entry's resolved config: a dict whose keys are also attributes, at every depth."""

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__({key: _wrap(value) for key, value in values.items()})

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"the config has no '{key}'; it has: {', '.join(self)}")
        return self[key]


def _wrap(value: Any) -> Any:
    if isinstance(value, list):
        return [_wrap(item) for item in value]
    return Config(value) if isinstance(value, dict) else value


@dataclass(frozen=True)
class Saved:
    """One checkpoint, read-only, and what is needed to restore it."""

    folder: Path
    """The checkpoint. For an inference-only entry it is what `prepare` wrote, or else empty."""
    config: Config
    device: str
    """'cpu' or 'cuda'."""
    assets: dict[str, Path]
    """Each file or folder that the config declares under `assets`, by its key there."""


@dataclass(frozen=True)
class Items:
    """A sample of the training split, for `prepare` to calibrate on."""

    items: Any
    """One batch, as a predictor gets them: a uint8 array of images, or a list of questions."""
    truths: list[Any]
    """For each item its class index, or the texts of its answers."""


@dataclass
class Training:
    """One training run. Nothing here holds the clock: it only asks the referee."""

    config: Config
    seed: int
    device: str
    """'cpu' or 'cuda'."""
    assets: dict[str, Path]
    """Each file or folder that the config declares under `assets`, by its key there."""
    output: Path
    """A writable folder that is kept with the result."""
    time_limit: float
    """The seconds on the clock after which training is ended."""
    _link: Link
    _staging: Path
    resume_from: Path | None = None
    """In a resumed run, the last checkpoint of the run before."""
    rank: int = 0
    world_size: int = 1
    """The number of processes that train together, which torchrun has started."""
    device_count: int = 1
    """How many GPUs this process trains on. With several ranks, each rank has one."""
    repackaged: Path | None = None
    """Once started, the training split in the format of the config's `loader`, if it has one."""
    _steps: Callable[[Iterable[Any]], Iterator[Any]] = iter
    _report: Callable[[], dict[str, Any]] = dict
    _data: Path | None = None
    _started: float | None = None
    _taken: int = 0
    _asking: threading.Lock = field(default_factory=threading.Lock)

    def start(self) -> Path:
        """Start the clock, and get the folder of the training split."""
        if self._data is None:
            reply = self._ask({"op": "start", **self._report()})
            self._data, self._started = Path(reply["train"]), time.monotonic() - reply["seconds"]
            self.repackaged = reply.get("repackaged") and Path(reply["repackaged"])
        return self._data

    def elapsed(self) -> float:
        """Seconds on the clock, for the entry's own schedule."""
        return 0.0 if self._started is None else time.monotonic() - self._started

    def steps(self, batches: Iterable[Item]) -> Iterator[Item]:
        """The batches, unchanged. A profile times each `next()` as data, and the body as a step."""
        return self._steps(batches)

    def log(self, **values: SupportsFloat) -> None:
        """Show numbers live and keep them in log.jsonl. `samples` counts those seen so far."""
        if self.world_size > 1:
            values["rank"] = self.rank
        self._link.send({"op": "log", "values": {k: float(v) for k, v in values.items()}})

    @contextmanager
    def checkpoint(self, epoch: SupportsFloat | None = None) -> Iterator[Path]:
        """An empty folder to save into. On leaving, the referee copies it and stamps the time.

        Without `epoch`, it is one more than the last checkpoint's. Every rank must enter the
        block. They share the folder, which is copied when the last one leaves.
        """
        with self._asking:
            self._taken += 1
            number = self._taken
        folder = self._staging / str(number)
        folder.mkdir(exist_ok=True)
        try:
            yield folder
            given = None if epoch is None else float(epoch)
            self._ask({"op": "checkpoint", "folder": number, "epoch": given})
        finally:
            if self.rank == 0:
                shutil.rmtree(folder, ignore_errors=True)

    def _ask(self, request: dict[str, Any]) -> Any:
        with self._asking:
            self._link.send(request)
            return self._link.receive()
