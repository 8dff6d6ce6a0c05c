"""The geometry of the two charts, which templates/charts.html draws as SVG. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dawnbench.leaderboard.boards import TIERS, Board, Row
from dawnbench.leaderboard.listings import Listing
from dawnbench.render import axes, wording
from dawnbench.render.axes import Axis
from dawnbench.results import figures
from dawnbench.results.schema import Result

WIDTH, HEIGHT = 540, 270
LEFT, RIGHT, TOP, BOTTOM = 84, 504, 12, 224
MOST_CURVES = 6
MOST_DOTS = 200

Pair = tuple[float, float]


@dataclass(frozen=True)
class Line:
    points: str
    listing: Listing | None = None
    end: Pair | None = None
    """The checkpoint that counts."""
    is_refereed: bool = False


@dataclass(frozen=True)
class Chart:
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    dots: list[tuple[Pair, Row]] = field(default_factory=list)
    target_y: float | None = None


@dataclass(frozen=True)
class Plane:
    x: Axis
    y: Axis

    def at(self, x: float, y: float) -> Pair:
        across, up = self.x.share(x), self.y.share(y)
        return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM - up * (BOTTOM - TOP), 1)

    def path(self, pairs: Sequence[Pair]) -> str:
        return " ".join("{:g},{:g}".format(*self.at(*pair)) for pair in pairs)

    def curve(
        self, scored: Sequence[Pair], marked: Pair | None, listing: Listing | None = None
    ) -> Line:
        # A line of one point is drawn as a dot only if the point is there twice.
        return Line(self.path([scored[0], *scored]), listing, self.at(*marked) if marked else None)

    def x_ticks(self) -> list[tuple[float, str]]:
        return [(self.at(tick, 0)[0], _short(tick)) for tick in self.x.ticks]

    def y_ticks(self, label: Callable[[float], str]) -> list[tuple[float, str]]:
        return [(self.at(0, tick)[1], label(tick)) for tick in self.y.ticks]


def curves(listings: Sequence[Listing]) -> Chart | None:
    """Quality against time, for runs that share a target."""
    drawn = [(listing, scored) for listing in listings if (scored := _scored(listing))]
    if not drawn:
        return None
    task = drawn[0][0].result.task
    times = [seconds for _, scored in drawn for seconds, _ in scored]
    qualities = [task.target, *(quality for _, scored in drawn for _, quality in scored)]
    ends = [scored[-1][0] for _, scored in drawn]
    is_spread = max(ends) > 10 * min(ends)
    plane = Plane(
        axes.logarithmic(times) if is_spread else axes.linear(0, max(times)),
        axes.linear(max(0, min(*qualities, max(qualities) - 0.01)), max(*qualities, 0.01)),
    )
    lines = [plane.curve(scored, _counting(listing.result), listing) for listing, scored in drawn]
    x_title = "seconds, log scale" if is_spread else "seconds"
    ticks = plane.x_ticks(), plane.y_ticks(wording.number)
    return Chart(x_title, task.metric, *ticks, lines, target_y=plane.at(0, task.target)[1])


def time_against_cost(costs: Board) -> Chart | None:
    """One frontier through all the comparable rows, and one through those that rank."""
    rows = [row for row in costs.comparable if row.listing.figures.train_seconds is not None]
    if not rows:
        return None
    pairs = [(row.listing.figures.train_seconds or 0, row.value) for row in rows]
    refereed = [p for p, row in zip(pairs, rows, strict=True) if TIERS[row.standing] < 2]
    frontiers = {False: frontier(pairs), True: frontier(refereed)}
    if frontiers[False] == frontiers[True]:
        del frontiers[False]
    plane = Plane(*(axes.logarithmic(values) for values in zip(*pairs, strict=True)))
    lines = [
        Line(plane.path(_steps(corners, plane)), is_refereed=is_refereed)
        for is_refereed, corners in frontiers.items()
        if corners
    ]
    on_a_frontier = {pair for corners in frontiers.values() for pair in corners}
    first = sorted(zip(pairs, rows, strict=True), key=lambda dot: dot[0] not in on_a_frontier)
    dots = [(plane.at(*pair), row) for pair, row in reversed(first[:MOST_DOTS])]
    ticks = plane.x_ticks(), plane.y_ticks(_short)
    return Chart("seconds to target, log scale", "dollars, log scale", *ticks, lines, dots)


def frontier(pairs: Sequence[Pair]) -> list[Pair]:
    """The (time, cost) pairs that no other beats in one and matches in the other."""
    best: list[Pair] = []
    for pair in sorted(pairs):
        if not best or pair[1] < best[-1][1]:
            best.append(pair)
    return best


def _steps(corners: Sequence[Pair], plane: Plane) -> list[Pair]:
    steps, above = [], plane.y.high
    for seconds, cost in corners:
        steps += [(seconds, above), (seconds, cost)]
        above = cost
    return [*steps, (plane.x.high, above)]


def _scored(listing: Listing) -> list[Pair]:
    curve = listing.result.training.curve if listing.result.training else []
    return [(point.seconds, point.quality) for point in curve if point.quality is not None]


def _counting(result: Result) -> Pair | None:
    if not result.training or (index := figures.counting(result)) is None:
        return None
    point = result.training.curve[index]
    return point.seconds, point.quality or 0


def _short(tick: float) -> str:
    if tick == 0 or 1e-3 <= tick < 1e6:
        return wording.number(tick)
    digits, power = f"{tick:.2e}".split("e")
    return f"{float(digits):g}e{int(power)}"
