"""Ctrl-C, SIGTERM and SIGHUP: turning them into KeyboardInterrupt, now or after a block."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
received: list[int] = []  # kept because a library may wrap KeyboardInterrupt in its own error


def treat_termination_as_ctrl_c() -> None:
    sys.unraisablehook = _interrupt_again
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # obey nohup
            signal.signal(number, _interrupt)


def _interrupt(number: int, _frame: object) -> None:
    received.append(number)
    raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finalizer, and every import runs one."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


@contextmanager
def deferred() -> Iterator[None]:
    """Hold an interrupt back until the block ends, so that cleaning up is never cut short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: arrived.append(number))
        for number in (*STOP_SIGNALS, signal.SIGALRM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def after(seconds: int) -> Iterator[None]:
    """Interrupt the block, as Ctrl-C would, if it takes longer than this."""
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)
