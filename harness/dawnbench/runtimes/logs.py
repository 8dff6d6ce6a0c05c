"""An entry's output: kept in a file, shown live, and its last lines at hand for an error."""

import re
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from dawnbench.config.settings import Settings
from dawnbench.system import console

TAIL_LINES = 20
MAX_LINE = 2000


class Log:
    """`add` is called by the thread that reads the output; the rest by the referee."""

    def __init__(self, path: Path, settings: Settings, shown: bool) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._room = int(settings.limits.log_mib * 2**20)
        self._raw, self._shown = settings.debug, shown
        self._partial = b""
        self._tail: deque[bytes] = deque(maxlen=TAIL_LINES)
        self._unshown: deque[bytes] = deque(maxlen=500)
        self._due = 0.0
        self.overflowed = False

    def add(self, chunk: bytes) -> None:
        self.overflowed |= len(chunk) > self._room
        chunk = chunk[: self._room]
        self._room -= len(chunk)
        with suppress(OSError, ValueError):  # a full disk must not stop the output being read
            self._file.write(chunk)
        *lines, partial = (self._partial + chunk).split(b"\n")
        self._partial = partial[-MAX_LINE:]
        self._tail += lines
        if self._raw:  # a debugger's prompt ends in no newline
            sys.stderr.write(chunk.decode(errors="replace"))
        elif self._shown:
            self._unshown += lines

    def show(self, now: bool = False) -> None:
        """Print the new lines, in batches so that a talkative entry costs the host little."""
        if self._unshown and (now or time.monotonic() > self._due):
            self._due = time.monotonic() + console.LIVE_INTERVAL
            lines = [self._unshown.popleft() for _ in range(len(self._unshown))]
            console.say("\n".join(f"  | {_text(line)}" for line in lines), "dim")

    def tail(self) -> tuple[str, ...]:
        return tuple(_text(line) for line in (*self._tail, self._partial) if line.strip())

    def close(self) -> None:
        self._file.close()


def _text(line: bytes) -> str:
    """What a terminal would be left showing of a line that redraws itself."""
    return re.split(rb"\r+", line.rstrip())[-1][:MAX_LINE].decode(errors="replace")
