"""One loader's process on one split: the epochs that are checked, and the laps that are timed."""

import base64
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from dawnbench.loaders import checks
from dawnbench.loaders.checks import Epoch, Refused
from dawnbench.loaders.grid import Grid
from dawnbench.loaders.record import Measurement
from dawnbench.loaders.repackaging import Installed, size_of
from dawnbench.loaders.splits import Split
from dawnbench.machine import monitor
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes import Mount
from dawnbench.runtimes.worker import Worker
from dawnbench.system.errors import EntryError

IMAGES_SHOWN = 200  # in each of the two epochs
WEIGH_EVERY_SECONDS = 0.1
PATIENCE_SECONDS, SECONDS_PER_SAMPLE = 120, 0.05  # an epoch that takes longer than both hangs


@dataclass(frozen=True)
class Setup:
    """All that a cell fixes. Its test charts are run with the same."""

    batch_size: int
    workers: int
    size: int
    seed: int
    ranks: int
    classes: list[int] | None
    device: str | None
    """Of the model, if there is one."""
    gpus: Sequence[Gpu]


@dataclass(frozen=True)
class Source:
    split: Split
    folder: Path
    """The split in the loader's format."""
    url: str | None = None
    """Where the folder's copy is, if that is to be read."""
    access: Mapping[str, str] | None = None


class Counters(NamedTuple):
    cpu_seconds: float
    read: float
    disk: float
    network: float


class Trial:
    def __init__(self, process: Worker, source: Source, setup: Setup) -> None:
        self._process, self._source, self._setup = process, source, setup
        split = self._split = source.split
        self._side = setup.size if split.images is None else split.images.shape[1]
        self._wanted = split.wanted(setup.classes)
        self._first_batch: float | None = None
        self._peak_memory = self._quick_peak = 0
        self._weighed = 0.0
        self._laps: dict[object, deque[Any]] = {rank: deque() for rank in process.channels}

    def check(self, pixels: bool) -> None:
        """Two epochs. Raises Refused."""
        self._process.doing, self._process.on_tick = "being checked", self._weigh_if_due
        first = self._show(IMAGES_SHOWN // self._setup.ranks if pixels else 0, [])
        second = self._show(0, list(first.images))
        checks.order(first, second, self._setup.batch_size)
        if pixels:
            checks.augmentation(first, second, self._split)

    def measure(self, grid: Grid) -> Measurement:
        process, cold = self._process, grid.cache == "cold" and not self._source.url
        process.doing = "being timed"
        if not cold:
            # The first lap, untimed, uses up what the loader has fetched ahead meanwhile.
            process.send({"op": "run", "laps": [0] + [grid.seconds] * grid.laps})
            self._lap(0)
        process.on_tick = lambda: None
        began, before = time.monotonic(), self._counters()
        rates, total = [], 0
        for _ in range(grid.laps):
            if cold:
                _evict(self._source.folder)
                began = time.monotonic()
                process.send({"op": "run", "laps": [0]})
            samples, now = self._lap(grid.seconds), time.monotonic()
            rates.append(samples / (now - began))
            began, total = now, total + samples
        pairs = zip(self._counters(), before, strict=True)
        each = Counters(*(max(after - earlier, 0) / total for after, earlier in pairs))
        self._weigh()
        share = each.disk * len(self._split.labels) / size_of(self._source.folder)
        state = "warm" if share < 0.01 else "cold" if share > 0.5 else "partly warm"
        return Measurement(
            rates=rates,
            first_batch_seconds=self._first_batch or 0,
            cpu_ms_per_sample=1000 * each.cpu_seconds,
            peak_memory_bytes=self._peak_memory,
            read_bytes_per_sample=each.read,
            disk_bytes_per_sample=each.disk,
            network_bytes_per_sample=each.network if self._source.url else None,
            page_cache=None if self._source.url else state,
        )

    def _allow(self, seconds: float) -> None:
        seconds += PATIENCE_SECONDS + SECONDS_PER_SAMPLE * len(self._wanted)
        self._process.set_deadline(time.monotonic() + seconds, f"hung for {seconds:.0f} s")

    def _show(self, first: int, wanted: list[int]) -> Epoch:
        self._allow(0)
        epoch, ranks, began = Epoch(), self._setup.ranks, time.monotonic()
        self._process.send({"op": "show", "first": first, "wanted": wanted})
        images: dict[object, dict[int, Any]] = {}
        while ranks:
            rank, message = self._process.receive()
            try:
                match message:
                    case {"op": "first"}:
                        self._first_batch = self._first_batch or time.monotonic() - began
                    case {"op": "image", "id": int(id_), "pixels": str(text)} if (
                        len(own := images.setdefault(rank, {})) <= IMAGES_SHOWN
                    ):
                        pixels = np.frombuffer(base64.b64decode(text), np.uint8)
                        own[id_] = pixels.reshape(self._side, self._side, 3)
                    case {"op": "shown", "ids": [*ids], "labels": [*labels], "sizes": [*sizes]}:
                        epoch.ids += map(int, ids)
                        epoch.labels += map(int, labels)
                        epoch.sizes += map(int, sizes)
                        epoch.images |= images.get(rank, {})
                        ranks -= 1
                    case _:
                        raise ValueError
            except (ValueError, TypeError, OverflowError):
                raise EntryError(f"sent {message!r:.80} during an epoch") from None
        self._weigh()
        checks.samples(epoch, self._split, self._wanted, self._setup.batch_size)
        return epoch

    def _lap(self, seconds: float) -> int:
        """The samples of the next lap, once every rank has ended it."""
        self._allow(seconds)
        while not all(self._laps.values()):  # a rank may be heard of several laps ahead
            rank, message = self._process.expect_with_rank("lap")
            self._laps[rank].append(message)
        laps = [told.popleft() for told in self._laps.values()]
        samples: int = sum(lap["samples"] for lap in laps)
        if samples != (due := laps[0]["epochs"] * len(self._wanted)):
            raise Refused(f"gave {samples:,} samples while it was timed, where {due:,} were due")
        return samples

    def _weigh_if_due(self) -> None:
        if time.monotonic() > self._weighed + WEIGH_EVERY_SECONDS:
            self._weigh()
            self._weighed = time.monotonic()

    def _weigh(self) -> None:
        """Never while something is timed: the exact figure walks every page."""
        family = monitor.family(self._process.process.pid) if self._first_batch else []
        if (quick := monitor.resident_bytes(family)) > 1.02 * self._quick_peak:
            self._quick_peak = quick
            self._peak_memory = max(self._peak_memory, monitor.resident_bytes(family, exact=True))

    def _counters(self) -> Counters:
        family, read, disk = monitor.family(self._process.process.pid), 0, 0
        for member in family:
            with suppress(psutil.Error):
                counters = member.io_counters()
                read, disk = read + counters.read_chars, disk + counters.read_bytes
        received = sum(card.bytes_recv for card in psutil.net_io_counters(pernic=True).values())
        return Counters(monitor.cpu_seconds(family), read, disk, received)


@contextmanager
def opened(installed: Installed, source: Source, setup: Setup) -> Iterator[Trial]:
    local = [] if source.url else [Mount("place", source.folder)]
    split, gpus = source.split.folder, setup.gpus
    with installed.started(split, local, gpus, setup.ranks, source.access) as process:
        job = {
            "place": source.url or installed.environment.locate(local[0]),
            "options": installed.loader.description.options,
            "smallest": checks.SMALLEST,
        }
        for name in ("batch_size", "workers", "size", "seed", "classes"):
            job[name] = getattr(setup, name)
        process.send({"op": "open", "job": job, "device": setup.device})
        for _ in range(setup.ranks):
            process.expect("opened")
        yield Trial(process, source, setup)


def _evict(folder: Path) -> None:
    """Drop files from the page cache. What a process has mapped stays there."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
