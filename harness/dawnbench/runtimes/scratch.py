"""Scratch folders, and what belongs to each: processes, containers and a socket's folder.

None of it outlives the harness. Each folder has a guard, a sleeping shell that runs this module
if the harness is killed. Should the guard be killed too, the next run does the same.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil

from dawnbench.system import interrupts, paths

MARK = "DAWNBENCH_PROCESS"
KILL_SECONDS = 5


@contextmanager
def new() -> Iterator[Path]:
    """A private folder on the cache's disk, removed whatever an entry has done in it."""
    for abandoned in filter(paths.is_abandoned, paths.scratch().iterdir()):
        kill(abandoned)
        _remove(abandoned)
    folder = Path(mkdtemp(prefix=f"{os.getpid()}-", dir=paths.scratch()))
    guard = subprocess.Popen(
        ["/bin/sh", "-c", 'read _ || exec "$@"', "guard", sys.executable, "-m", __name__, folder],
        cwd=paths.PACKAGE.parent,  # Python imports from here, and the user may be in an entry
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield folder
    finally:
        with interrupts.deferred():
            _remove(folder)
            guard.communicate(b"\n")


def for_sockets(folder: Path) -> Path:
    """A folder in /tmp for this one's sockets, whose paths must be short."""
    return Path("/tmp", f"dawnbench-{folder.name}")


def mark(folder: Path) -> dict[str, str]:
    """The environment variable that marks a process and its children as owned by the folder."""
    return {MARK: folder.name}


def _marked(folder: Path) -> Iterator[psutil.Process]:
    """The folder's live processes. Those in a container are visible too, as they are the user's."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(MARK) == folder.name:
                yield process


def kill(folder: Path) -> None:
    """Kill the folder's processes and their groups, repeatedly, since some may be forking."""
    deadline, found = time.monotonic() + KILL_SECONDS, True
    while found and time.monotonic() < deadline:
        found = False
        for process in _marked(folder):
            found = True
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(psutil.Error):
                process.kill()


def _remove(folder: Path) -> None:
    shutil.rmtree(for_sockets(folder), ignore_errors=True)
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # locked or very deep folders, which these two get through
        for command in (["/bin/chmod", "-R", "u+rwX"], ["/bin/rm", "-rf"]):
            subprocess.run([*command, folder], stderr=subprocess.DEVNULL)


if __name__ == "__main__":  # the guard runs this after the harness was killed
    kill(folder := Path(sys.argv[1]))
    from dawnbench.runtimes import engine

    with suppress(engine.Unusable, *engine.ENGINE_ERRORS):
        engine.remove_containers(engine.connect(), lambda owner: owner == folder)
    _remove(folder)
