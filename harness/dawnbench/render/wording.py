"""Numbers and other people's text, formatted alike for the terminal and for pages."""

import re
from decimal import Decimal
from functools import cache

from dawnbench.results.figures import LABELS
from dawnbench.system.console import printable

SMOKE_WARNING = "This is a smoke run on made-up data: its figures mean nothing."
# Bidirectional controls reverse the text after them, and lone surrogates cannot be encoded.
_UNSHOWABLE = re.compile("[\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def line(text: str) -> str:
    """Untrusted text as one line, without control characters."""
    if text.isascii() and text.isprintable():
        return text
    return " ".join(_UNSHOWABLE.sub("", printable(text)).split())


def number(value: float) -> str:
    """For example 0.0739, 9.432 or 12,346. Only extreme values get an exponent."""
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-9:
        return f"{value:.4g}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{Decimal(f'{value:.4g}'):,f}"


@cache
def tick(value: float) -> str:
    """A label that is short enough for an axis, such as 0.25 or 1e-6."""
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return number(value)
    digits, power = f"{value:.2e}".split("e")
    return f"{float(digits):g}e{int(power)}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds < 7200 else f"{number(seconds / 3600)} h"


def milliseconds(value: float) -> str:
    return f"{number(value)} ms"


def dollars(value: float) -> str:
    return f"${value:,.2f}" if 1 <= value < 1e12 else f"${number(value)}"


def gibibytes(count: int) -> str:
    return f"{Decimal(count) / 2**30:,.2f} GiB"


def figure(name: str, value: float) -> str:
    """One of the four figures with its unit: `figure("latency_ms", 2)` is "2 ms"."""
    return {"s": duration, "$": dollars, "ms": milliseconds}[LABELS[name].unit](value)
