"""DAWNBench's units and ours, converted so that a figure survives the round trip. No I/O."""

import math
from collections.abc import Callable
from decimal import Decimal

Unit = Callable[[float], float]


def hours(value: float) -> float:
    """Hours as seconds."""
    return _times(value, "3600")


def percent(value: float) -> float:
    """A percentage as a fraction. One just under a whole percent, as targets are, stays under."""
    fraction, whole = _times(value, "0.01"), math.ceil(value)
    return math.nextafter(fraction, 0) if value < whole and fraction == whole / 100 else fraction


def per_item(value: float) -> float:
    """The cost of one item as that of 10,000."""
    return _times(value, "10000")


def express(ours: float, unit: Unit) -> float:
    """The shortest number in DAWNBench's unit that reads back as ours, or else the nearest."""
    near = ours / unit(1)
    neighbours = (near + step * math.ulp(near) for step in (0, 1, -1, 2, -2, 3, -3))
    return next((n for n in (float(f"{near:.15g}"), *neighbours) if unit(n) == ours), near)


def _times(value: float, factor: str) -> float:
    # In decimal, so that 94.08 becomes 0.9408 and not the float beside it.
    return float(Decimal(repr(value)) * Decimal(factor))
