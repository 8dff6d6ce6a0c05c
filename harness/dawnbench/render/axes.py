"""A chart's axis: its range, its ticks, and the position of a value on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_MOST_TICKS = 5
_SMALLEST, _LARGEST = 1e-12, 1e15


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    is_log: bool = False

    def share(self, value: float) -> float:
        """The position of a value, from 0 to 1. One that is out of range is put at the end."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def linear(low: float, high: float) -> Axis:
    high = min(high, _LARGEST) if high - low > _SMALLEST else low + 1
    least = (high - low) / _MOST_TICKS
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * times for times in (1, 2, 5, 10) if decade * times >= least)
    # Without rounding, 0.3 / 0.1 falls just short of 3 and the axis gains a tick.
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return Axis(first * step, last * step, [n * step for n in range(first, last + 1)])


def logarithmic(values: Sequence[float]) -> Axis:
    powers = [math.log10(min(max(v, _SMALLEST), _LARGEST)) for v in values if v > 0] or [0]
    first, last = math.ceil(min(powers)) - 1, math.floor(max(powers)) + 1
    step = math.ceil((last - first) / _MOST_TICKS)
    return Axis(10.0**first, 10.0**last, [10.0**n for n in range(first, last + 1, step)], True)
