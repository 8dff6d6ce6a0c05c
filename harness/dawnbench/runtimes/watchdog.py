"""A watchdog that stops a process at `limits.disk_gib` or `limits.processes`."""

import math
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from dawnbench.config.settings import Limits
from dawnbench.machine import monitor
from dawnbench.runtimes.base import Process
from dawnbench.system import EntryError, UserError, paths

INTERVAL = 0.25
SPARE_DISK_BYTES = 64 * 2**20  # left free, so that the result can still be written


class Gauge:
    """Tells when an entry reaches a limit, while seldom measuring the entry itself.

    For example, the disk's total use is cheap to read, but `du` on the entry's folders is not. So
    `du` runs only once the total has risen by half of what the entry has left.
    """

    def __init__(self, limit: float, total: Callable[[], int]) -> None:
        self._limit, self._total = limit, total
        self._last, self._risen, self._share = total(), 0, 0

    def reached(self, share: Callable[[], int]) -> bool:
        before, self._last = self._last, self._total()
        self._risen += max(self._last - before, 0)
        if 2 * self._risen >= self._limit - self._share:
            self._risen, self._share = 0, share()
        return self._share >= self._limit


class Watchdog:
    """Create it before the launch, with the folders that the process may write to."""

    def __init__(self, limits: Limits, writable: Sequence[Path]) -> None:
        self._limits, self._writable = limits, writable
        self._disks = {folder.stat().st_dev: folder for folder in writable}.values()
        self._bytes = Gauge(limits.disk_gib * 2**30, lambda: sum(map(_used, self._disks)))
        self._tasks = Gauge(limits.processes, monitor.machine_tasks)
        self.broken: EntryError | UserError | None = None  # why the process was stopped

    @contextmanager
    def enforced(self, process: Process) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not (self.broken or done.wait(INTERVAL)):
                with suppress(OSError):
                    self.broken = self._check(process.pid)
            if self.broken:
                process.stop()

        (thread := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def full_disk(self) -> UserError | None:
        for folder in self._disks:
            with suppress(OSError):
                if _room(folder) < SPARE_DISK_BYTES:
                    in_cache = folder.is_relative_to(paths.scratch())
                    where = paths.cache() if in_cache else folder
                    return UserError(
                        f"The disk of {where} is full: under {SPARE_DISK_BYTES >> 20} MiB, or no "
                        f"inode, is left. The entry had written {self._written() / 2**30:.2f} GiB. "
                        f"Free some, or set {'DAWNBENCH_HOME' if in_cache else 'output='}."
                    )
        return None

    def _check(self, pid: int) -> EntryError | UserError | None:
        limits = self._limits
        if self._tasks.reached(lambda: self._running(pid)):
            return EntryError(f"reached limits.processes={limits.processes} processes and threads")
        if self._bytes.reached(self._written):
            return EntryError(f"kept over limits.disk_gib={limits.disk_gib:g} in its folders")
        return self.full_disk()

    def _written(self) -> int:
        listing = subprocess.run(["du", "-skc", *self._writable], capture_output=True).stdout
        return 1024 * int(listing.split()[-2]) if listing else 0

    def _running(self, pid: int) -> int:
        """Count processes and threads. The cheap count is first, as a fork bomb starves us too."""
        session = set()
        for other in psutil.pids():
            with suppress(OSError):
                if os.getsid(other) == pid:
                    session.add(other)
        if len(session) >= self._limits.processes:
            return len(session)
        count = 0
        for member in session | {process.pid for process in monitor.family(pid)}:
            with suppress(psutil.Error):
                count += psutil.Process(member).num_threads()
        return count


def _used(folder: Path) -> int:
    disk = os.statvfs(folder)
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize


def _room(folder: Path) -> float:
    """The free bytes on a disk. Some file systems report no size, or no number of inodes."""
    disk = os.statvfs(folder)
    if disk.f_files and not disk.f_favail:
        return 0
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else math.inf
