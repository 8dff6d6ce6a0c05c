"""Figures and descriptions, in the words that the terminal and the site share."""

import re
from decimal import Decimal

from dawnbench.system.console import printable

# Marks that turn the text after them around, and halves of characters, which cannot be encoded.
_UNSHOWABLE = re.compile("[\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def line(text: str) -> str:
    """Other people's text as one line that changes nothing around it."""
    if text.isascii() and text.isprintable():
        return text
    return " ".join(_UNSHOWABLE.sub("", printable(text)).split())


def number(value: float) -> str:
    """Four significant digits, or all of a longer whole part; an exponent only at the extremes."""
    if value >= 1e12 or 0 < value < 1e-9:
        return f"{value:.4g}"
    return f"{value:,.0f}" if value >= 1000 else f"{Decimal(f'{value:.4g}'):,f}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds < 7200 else f"{number(seconds / 3600)} h"


def milliseconds(value: float) -> str:
    return f"{number(value)} ms"


def dollars(value: float) -> str:
    return f"${value:,.2f}" if 1 <= value < 1e12 else f"${number(value)}"


def gibibytes(count: int) -> str:
    return f"{Decimal(count) / 2**30:,.2f} GiB"
