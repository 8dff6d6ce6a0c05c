"""Progress on standard error: live bars on a terminal, plain lines elsewhere."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

LIVE_INTERVAL = 0.5
PLAIN_INTERVAL = 10.0
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
# Only `update` redraws the bars, because a drawing thread would disturb the latency being timed.
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(16),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    TextColumn("{task.fields[note]}", markup=False, table_column=Column(ratio=1, no_wrap=True)),
    console=_console,
    auto_refresh=False,
    transient=True,
    expand=True,
    redirect_stdout=False,
    redirect_stderr=False,
)


def printable(text: str) -> str:
    """Remove control codes, so that text from an entry or a result cannot steer the terminal."""
    return _CONTROL.sub("", text)


def say(text: str, style: str | None = None) -> None:
    with suppress(OSError):  # a job whose log is on a full disk must still write its result
        if _console.is_terminal:
            _console.print(printable(text), style=style)
        else:
            sys.stderr.write(f"{printable(text)}\n")


class Activity:
    """The progress of a long job. `update` is cheap enough to call at every step."""

    def __init__(self, title: str, total: float | None, live: bool) -> None:
        self._title, self.total = title, total
        self._bar = _bars.add_task(title, total=total, note="") if live else None
        self._interval = LIVE_INTERVAL if live else PLAIN_INTERVAL
        self._due = time.monotonic() + min(self._interval, 2.0)

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def update(self, done: float = 0, note: str = "") -> None:
        if not self.due:
            return
        self._due = time.monotonic() + self._interval
        if self._bar is None:
            share = f"{done / self.total:.0%} " if self.total else ""
            say(f"  {self._title}: {share}{note}".rstrip())
        else:
            note = printable(note)
            _bars.update(self._bar, completed=done, total=self.total, note=note, refresh=True)


@contextmanager
def activity(
    title: str, total: float | None = None, live: bool = True, quiet: bool = False
) -> Iterator[Activity]:
    """Show a job's progress. `live=False` prints lines, not a bar; `quiet` omits the first line."""
    live = live and _console.is_interactive
    if live:
        _bars.start()
    elif not quiet:
        say(title)
    current = Activity(title, total, live)
    try:
        yield current
    finally:
        if current._bar is not None:
            _bars.remove_task(current._bar)
            if not _bars.tasks:
                _bars.stop()
