"""The geometry of line charts. templates/charts.html draws them as SVG."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dawnbench.render import axes

WIDTH, HEIGHT = 540, 270
LEFT, RIGHT, TOP, BOTTOM = 84, 504, 12, 224
COLOURS = 6  # site.css defines the classes c0 to c5

Pair = tuple[float, float]


@dataclass(frozen=True)
class Curve:
    pairs: Sequence[Pair]
    ring: Pair | None  # marks the checkpoint that counts
    colour: int


@dataclass(frozen=True)
class Chart:
    x: axes.Axis
    y: axes.Axis
    x_title: str
    y_title: str
    curves: Sequence[Curve] = ()
    target: float | None = None

    def at(self, x: float, y: float) -> Pair:
        """Convert two values to SVG coordinates."""
        across, up = self.x.share(x), self.y.share(y)
        return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM - up * (BOTTOM - TOP), 1)

    def polyline(self, pairs: Sequence[Pair]) -> str:
        """The first pair is given twice, because SVG draws nothing for a line of one point."""
        return " ".join("{:g},{:g}".format(*self.at(*pair)) for pair in (pairs[0], *pairs))


def of_quality(
    curves: Sequence[Curve], targets: Collection[float], x_title: str, metric: str, log: bool
) -> Chart:
    """Quality against time or epochs. The target is drawn if all the curves have the same one."""
    across, qualities = zip(*(pair for curve in curves for pair in curve.pairs), strict=True)
    low, high = min(*qualities, *targets), max(*qualities, *targets)
    x = axes.logarithmic(across) if log else axes.linear(0, max(across))
    y = axes.linear(min(low, high - abs(high) / 100), high)  # or ticks could share a label
    x_title += ", log scale" if log else ""
    return Chart(x, y, x_title, metric, curves, min(targets) if len(targets) == 1 else None)
