"""Copying folders that an entry has written and may still be writing, without following links."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dawnbench.runtimes.watchdog import SPARE_DISK_BYTES
from dawnbench.system import EntryError, UserError, interrupts, paths
from dawnbench.tasks.base import CheckpointCaps

MAX_DEPTH = 32
BLOCK_BYTES = 2**20
MEMORY_BYTES = 32 * 2**20
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Copier:
    """Copies checkpoints, within a task's caps on each and on all of them together."""

    def __init__(self, caps: CheckpointCaps, taken: int = 0) -> None:
        self.caps, self._count = caps, taken
        self._total_bytes = self._bytes = self._files = self._held_bytes = 0
        self._memory = memoryview(bytearray(b"\1") * MEMORY_BYTES)  # writing maps the pages
        self._held: list[tuple[Path, memoryview]] = []

    @contextmanager
    def taking(self, source: Path, target: Path) -> Iterator[None]:
        """Copy a checkpoint. The copy is complete when the block starts, and on disk when it ends.

        Reading into mapped memory is many times faster than writing a new file, so files that fit
        are held in memory until the block has let the entry continue.
        """
        if self._count == self.caps.count:
            raise EntryError(f"took more than the task's {self.caps.count} checkpoints")
        self._bytes = self._files = self._held_bytes = 0
        self._held = []
        with _removed_on_error(target):
            self._copy(source, None, target, depth=0)
        self._count += 1
        self._total_bytes += self._bytes
        try:
            yield
        finally:
            with interrupts.deferred(), _removed_on_error(target):
                for path, content in self._held:
                    path.write_bytes(content)

    def copy(self, source: Path, target: Path) -> None:
        with self.taking(source, target):
            pass

    def _copy(self, name: Path | str, parent: int | None, target: Path, depth: int) -> None:
        self._files += 1
        left = f"left '{Path(name).name}' in a checkpoint"
        if self._files > self.caps.files or depth > MAX_DEPTH:
            limit = f"{self.caps.files:,} files or {MAX_DEPTH} levels"
            raise EntryError(f"saved a checkpoint of over {limit}")
        try:
            source = os.open(name, _READ, dir_fd=parent)
        except OSError:
            raise EntryError(f"{left}, which is a link or cannot be read") from None
        try:
            facts = os.fstat(source)
            if stat.S_ISDIR(facts.st_mode):
                target.mkdir()
                for child in os.listdir(source):  # noqa: PTH208
                    self._copy(child, source, target / child, depth + 1)
            elif stat.S_ISREG(facts.st_mode) and depth:
                self._make_room(facts.st_size, target.parent)
                self._read(source, facts.st_size, target)
            else:
                raise EntryError(f"{left}, which is no plain file")
        finally:
            os.close(source)

    def _read(self, source: int, size: int, target: Path) -> None:
        if self._held_bytes + size <= MEMORY_BYTES:
            room = self._memory[self._held_bytes : self._held_bytes + size]
            self._held.append((target, room[: os.readv(source, [room])]))
            self._held_bytes += size
            return
        with target.open("wb") as file:
            for done in range(0, size, BLOCK_BYTES):
                file.write(os.read(source, min(BLOCK_BYTES, size - done)))

    def _make_room(self, size: int, folder: Path) -> None:
        self._bytes += size
        if self._bytes > self.caps.gib * 2**30:
            raise EntryError(f"saved a checkpoint of over the task's {self.caps.gib:g} GiB")
        if self._total_bytes + self._bytes > self.caps.total_gib * 2**30:
            raise EntryError(f"saved over the task's {self.caps.total_gib:g} GiB of checkpoints")
        if shutil.disk_usage(folder).free < self._held_bytes + size + SPARE_DISK_BYTES:
            fix = "DAWNBENCH_HOME" if folder.is_relative_to(paths.scratch()) else "output="
            raise UserError(f"The disk has no room for a checkpoint. Free some, or set {fix}.")


@contextmanager
def _removed_on_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def reclaim(root: Path) -> None:
    """Make a finished process's files readable to the user, and clear any set-user-id bit."""
    subprocess.run(["/bin/chmod", "-R", "u+rwX,go-w,ug-s", root], stderr=subprocess.DEVNULL)
