"""Runs one command, and turns whatever stops it into a message and an exit status."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

from dawnbench.cli.commands import app
from dawnbench.system import EntryError, UserError, interrupts


def main() -> None:
    _open_standard_streams()
    if not sys.warnoptions:  # a library's warning names its own source line, which helps no user
        warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # Most objects come from imports and live to the end,
    atexit.register(gc.freeze)  # so collecting them, now or at exit, would waste time.
    try:
        try:
            interrupts.treat_termination_as_ctrl_c()
            app(prog_name="dawnbench")
        finally:  # nothing is left to clean up, so a signal may now end the process at once
            for number in interrupts.STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
    except (Exception, KeyboardInterrupt) as error:
        from dawnbench.system import console

        if message := _message(error):
            console.say(f"error: {message}", "red")
        elif not interrupts.received:
            raise  # a bug in the harness, so its traceback is wanted
        sys.exit(130 if interrupts.received else 1 if isinstance(error, EntryError) else 2)


def _message(error: BaseException) -> str | None:
    if isinstance(error, RuntimeError) and getattr(error.__context__, "errno", 0) == errno.ELOOP:
        return f"{error}. Remove the link."  # Path.resolve raises this before Python 3.13
    try:
        Path.cwd()
    except FileNotFoundError:
        return "The current folder has been deleted. Use `cd` to go to one that exists."
    return str(error) if isinstance(error, UserError | EntryError | OSError) else None


class _Output(io.FileIO):
    """If the reader leaves, as `head` does, the command goes on and keeps its exit status."""

    def write(self, data: Any) -> int:
        try:
            with open(self.fileno(), "wb", closefd=False) as file:  # it retries a short write
                file.write(data)
        except OSError as error:  # EPIPE is a closed pipe, and EIO a closed terminal
            if self.fileno() == 1 and error.errno not in (errno.EPIPE, errno.EIO):
                raise UserError(f"Cannot write to standard output: {error.strerror}.") from None
        return len(data)


def _open_standard_streams() -> None:
    """Fill a closed stream (`2>&-`) with /dev/null, or the next file opened would become it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    encoding = getattr(sys.stdout, "encoding", None)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Output(n, "w", False), encoding, "backslashreplace", write_through=True)
        for n in (1, 2)
    )
