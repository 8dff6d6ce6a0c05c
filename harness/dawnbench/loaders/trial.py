"""Driving one loader's process on one split: two checked epochs, and then the timed laps."""

import base64
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from dawnbench.loaders import checks
from dawnbench.loaders.checks import Epoch, Refused
from dawnbench.loaders.grid import Grid
from dawnbench.loaders.record import Cell, Measurement
from dawnbench.loaders.repackaging import Installed, size_of
from dawnbench.loaders.splits import Split
from dawnbench.machine import monitor
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes import Mount
from dawnbench.runtimes.worker import Worker
from dawnbench.system import EntryError

IMAGES_SHOWN = 200  # in each of the two epochs
MEMORY_EVERY_SECONDS = 0.1
PATIENCE_SECONDS, SECONDS_PER_SAMPLE = 120, 0.05  # an epoch that takes longer than their sum hangs


@dataclass(frozen=True)
class Workload:
    """The data that a loader reads for one cell, and what it must do with it."""

    cell: Cell
    split: Split
    folder: Path  # the split in the loader's format
    size: int
    seed: int
    classes: list[int] | None
    gpus: Sequence[Gpu]  # for the model, if the mode has one
    url: str | None  # in remote mode, the loader reads this copy of `folder`
    access: Mapping[str, str] | None


class LoaderProcess:
    def __init__(self, process: Worker, work: Workload) -> None:
        self._process, self._work = process, work
        self._side, self._wanted = work.split.side(work.size), work.split.wanted(work.classes)
        self._first_batch: float | None = None
        self._peak_memory = self._quick_peak = 0
        self._memory_due = 0.0
        self._laps: dict[object, deque[Any]] = {rank: deque() for rank in process.channels}

    def check(self, pixels: bool) -> None:
        """Draw two epochs, and raise Refused if anything in them is wrong."""
        self._process.doing, self._process.on_tick = "being checked", self._on_tick
        first = self._draw_epoch(IMAGES_SHOWN // self._work.cell.ranks if pixels else 0, [])
        second = self._draw_epoch(0, list(first.images))
        checks.order(first, second, self._work.cell.batch_size)
        if pixels:
            checks.augmentation(first, second, self._work.split)

    def measure(self, grid: Grid) -> Measurement:
        process, cold = self._process, grid.cache == "cold" and not self._work.url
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
                _evict(self._work.folder)
                began = time.monotonic()
                process.send({"op": "run", "laps": [0]})
            samples, now = self._lap(grid.seconds), time.monotonic()
            rates.append(samples / (now - began))
            began, total = now, total + samples
        cpu_seconds, read, disk, network = (self._counters() - before).clip(0) / total
        self._sample_memory()
        share = disk * len(self._work.split.labels) / size_of(self._work.folder)
        state = "warm" if share < 0.01 else "cold" if share > 0.5 else "partly warm"
        return Measurement(
            rates=rates,
            first_batch_seconds=self._first_batch or 0,
            cpu_ms_per_sample=1000 * cpu_seconds,
            peak_memory_bytes=self._peak_memory,
            read_bytes_per_sample=read,
            disk_bytes_per_sample=disk,
            network_bytes_per_sample=network if self._work.url else None,
            page_cache=None if self._work.url else state,
        )

    def _set_deadline(self, seconds: float) -> None:
        seconds += PATIENCE_SECONDS + SECONDS_PER_SAMPLE * len(self._wanted)
        self._process.set_deadline(time.monotonic() + seconds, f"hung for {seconds:.0f} s")

    def _draw_epoch(self, first: int, wanted: list[int]) -> Epoch:
        self._set_deadline(0)
        epoch, ranks, began = Epoch(), self._work.cell.ranks, time.monotonic()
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
        self._sample_memory()
        checks.samples(epoch, self._work.split, self._wanted, self._work.cell.batch_size)
        return epoch

    def _lap(self, seconds: float) -> int:
        """Wait until every rank has ended the next lap, and return the lap's sample count."""
        self._set_deadline(seconds)
        while not all(self._laps.values()):  # one rank's messages may be several laps ahead
            rank, message = self._process.expect_with_rank("lap")
            self._laps[rank].append(message)
        laps = [told.popleft() for told in self._laps.values()]
        samples: int = sum(lap["samples"] for lap in laps)
        if samples != (due := laps[0]["epochs"] * len(self._wanted)):
            raise Refused(f"gave {samples:,} samples while it was timed, where {due:,} were due")
        return samples

    def _on_tick(self) -> None:
        if time.monotonic() > self._memory_due:
            self._sample_memory()
            self._memory_due = time.monotonic() + MEMORY_EVERY_SECONDS

    def _sample_memory(self) -> None:
        """The exact figure walks every page, so this is never called during a timed lap."""
        family = monitor.family(self._process.process.pid) if self._first_batch else []
        if (quick := monitor.resident_bytes(family)) > 1.02 * self._quick_peak:
            self._quick_peak = quick
            self._peak_memory = max(self._peak_memory, monitor.resident_bytes(family, exact=True))

    def _counters(self) -> checks.Table:
        family, read, disk = monitor.family(self._process.process.pid), 0, 0
        for member in family:
            with suppress(psutil.Error):
                counters = member.io_counters()
                read, disk = read + counters.read_chars, disk + counters.read_bytes
        received = sum(nic.bytes_recv for nic in psutil.net_io_counters(pernic=True).values())
        return np.array([monitor.cpu_seconds(family), read, disk, received])


@contextmanager
def started(installed: Installed, work: Workload) -> Iterator[LoaderProcess]:
    cell, local = work.cell, [] if work.url else [Mount("place", work.folder)]
    with installed.started(work.split.folder, local, work.gpus, cell.ranks, work.access) as process:
        job = cell.model_dump(include={"batch_size", "workers"}) | {
            "place": work.url or installed.environment.locate(local[0]),
            "options": installed.loader.description.options,
            "smallest": checks.SMALLEST,
            "size": work.size,
            "seed": work.seed,
            "classes": work.classes,
        }
        device = ("cuda" if work.gpus else "cpu") if cell.mode == "model" else None
        process.send({"op": "open", "job": job, "device": device})
        for _ in range(cell.ranks):
            process.expect("opened")
        yield LoaderProcess(process, work)


def _evict(folder: Path) -> None:
    """Drop files from the page cache. What a process has mapped stays there."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
