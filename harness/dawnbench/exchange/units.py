"""Converting between DAWNBench's units and ours, so that a figure survives the round trip."""

import math
from collections.abc import Callable
from decimal import Decimal


def hours(value: float) -> float:
    """Hours as seconds."""
    return _times(value, "3600")


def percent(value: float) -> float:
    """A percentage as a fraction. 93.99999999999999 must not round up to the target, 0.94."""
    fraction, whole = _times(value, "0.01"), math.ceil(value)
    return math.nextafter(fraction, 0) if value < whole and fraction == whole / 100 else fraction


def per_item(value: float) -> float:
    """The cost of one item as that of 10,000."""
    return _times(value, "10000")


def express(ours: float, unit: Callable[[float], float]) -> float:
    """The inverse of `unit`: a short number that converts back to `ours`, or else the nearest."""
    near = ours / unit(1)
    neighbours = (near + step * math.ulp(near) for step in (0, 1, -1, 2, -2, 3, -3))
    return next((n for n in (float(f"{near:.15g}"), *neighbours) if unit(n) == ours), near)


def _times(value: float, factor: str) -> float:
    # Decimal arithmetic turns 94.08 into exactly 0.9408, where floats would be a bit off.
    return float(Decimal(repr(value)) * Decimal(factor))
