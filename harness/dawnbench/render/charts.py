"""The geometry of line charts. templates/charts.html draws them as SVG."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dawnbench.render.wording import tick
from dawnbench.results.schema import CurvePoint

WIDTH, HEIGHT = 540, 270
LEFT, RIGHT, TOP, BOTTOM = 84, 504, 12, 224
COLOURS = 6  # site.css defines the classes c0 to c5
_MOST_TICKS = 5
_SMALLEST, _LARGEST = 1e-12, 1e15

Pair = tuple[float, float]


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


def linear_axis(low: float, high: float) -> Axis:
    high = min(high, _LARGEST) if high - low > _SMALLEST else low + 1
    least = (high - low) / _MOST_TICKS
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * times for times in (1, 2, 5, 10) if decade * times >= least)
    # Without rounding, 0.3 / 0.1 falls just short of 3 and the axis gains a tick.
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return Axis(first * step, last * step, [n * step for n in range(first, last + 1)])


def log_axis(values: Sequence[float]) -> Axis:
    powers = [math.log10(min(max(v, _SMALLEST), _LARGEST)) for v in values if v > 0] or [0]
    first, last = math.ceil(min(powers)) - 1, math.floor(max(powers)) + 1
    step = math.ceil((last - first) / _MOST_TICKS)
    return Axis(10.0**first, 10.0**last, [10.0**n for n in range(first, last + 1, step)], True)


@dataclass(frozen=True)
class Curve:
    pairs: Sequence[Pair]
    ring: Pair | None  # marks the checkpoint that counts
    colour: int


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    x_title: str
    y_title: str
    curves: Sequence[Curve] = ()
    target: float | None = None

    def at(self, x: float, y: float) -> Pair:
        across, up = self.x.share(x), self.y.share(y)
        return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM - up * (BOTTOM - TOP), 1)

    def ticks(self) -> tuple[list[tuple[float, str]], list[tuple[float, str]]]:
        """The SVG coordinate and the label of each tick, for x and for y."""
        across = [(self.at(value, 0)[0], tick(value)) for value in self.x.ticks]
        return across, [(self.at(0, value)[1], tick(value)) for value in self.y.ticks]

    def polyline(self, pairs: Sequence[Pair]) -> str:
        """The first pair is given twice, because SVG draws nothing for a line of one point."""
        return " ".join("{:g},{:g}".format(*self.at(*pair)) for pair in (pairs[0], *pairs))


def curve(run: Sequence[CurvePoint], along: str, counting: int | None, colour: int) -> Curve:
    """The scored checkpoints of a run. `along` is "seconds" or "epoch"."""
    pairs = {i: (getattr(p, along), p.quality) for i, p in enumerate(run) if p.quality is not None}
    return Curve([*pairs.values()], None if counting is None else pairs[counting], colour)


def of_quality(
    curves: Sequence[Curve], targets: Collection[float], x_title: str, metric: str, log: bool
) -> Chart:
    """Quality against time or epochs. The target is drawn if all the curves have the same one."""
    curves = [curve for curve in curves if curve.pairs]
    across, qualities = zip(*(pair for curve in curves for pair in curve.pairs), strict=True)
    low, high = min(*qualities, *targets), max(*qualities, *targets)
    x = log_axis(across) if log else linear_axis(0, max(across))
    y = linear_axis(min(low, high - abs(high) / 100), high)  # or ticks could share a label
    x_title += ", log scale" if log else ""
    return Chart(x, y, x_title, metric, curves, min(targets) if len(targets) == 1 else None)
