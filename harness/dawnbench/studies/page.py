"""A study's report: one page that needs no other file and no script. No I/O but its template."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from dawnbench.leaderboard import charts, pages
from dawnbench.leaderboard.charts import Chart, Plane
from dawnbench.render import axes, wording
from dawnbench.studies import analysis, tables
from dawnbench.studies.record import Point, Spread, Study

MOST_NAMES = 24  # in a figure; the tables hold them all
BEFORE_MISSES = 80  # the percentage of a figure's width for what was measured, if a seed missed


@dataclass(frozen=True)
class Bar:
    """The ends are percentages of the figure's width. A miss runs to its edge."""

    name: str
    colour: int
    text: str
    end: float = 0
    whisker: tuple[float, float] | None = None
    is_expected: bool = False
    shortfall: str = ""
    is_open: bool = False
    """A seed missed, so the range has no upper end."""


def render(study: Study) -> str:
    chosen = [point for point in study.points if point.chosen][:MOST_NAMES]
    panels = [tables.TIME, tables.RATE, tables.EPOCHS, tables.SAMPLES, tables.COST, tables.ENERGY]
    shown = tables.known(study, panels) or tables.known(study, [tables.LATENCY])
    curves = (_curves(chosen[: charts.MOST_CURVES], along) for along in ("seconds", "epoch"))
    static = files("dawnbench.leaderboard") / "static"
    return (
        pages.environment()
        .get_template("study.html")
        .render(
            study=study,
            tables=tables,
            chosen=chosen,
            bars={column.title: _bars(chosen, column) for column in shown},
            gains=_gains(chosen, analysis.deciding(chosen))
            if any(point.parts for point in chosen)
            else [],
            curves=[curve for curve in curves if curve],
            styles=[(static / name).read_text("utf-8") for name in ("site.css", "study.css")],
        )
    )


def _bars(points: Sequence[Point], column: tables.Column) -> list[Bar]:
    nothing = Spread(median=None, least=None, most=None, misses=0)
    spreads = [point.figures.get(column.figure, nothing) for point in points]
    room = BEFORE_MISSES if any(spread.misses for spread in spreads) else 100
    scale = room / (max(spread.most or 0 for spread in spreads) or 1)
    bars = []
    for colour, (point, spread) in enumerate(zip(points, spreads, strict=True)):
        text = column.cell(point)[0] or ("unknown" if point.figures else "none")
        is_open = spread.misses > 0
        end = 100 if is_open and spread.median is None else (spread.median or 0) * scale
        ends = (spread.least or 0) * scale, 100 if is_open else (spread.most or 0) * scale
        whisker = ends if spread.least is not None and ends[0] < ends[1] else None
        shortfall = tables.shortfall(point, column.figure)
        bars.append(Bar(point.name, colour, text, end, whisker, False, shortfall, is_open))
    return bars


def _gains(points: Sequence[Point], figure: str) -> list[Bar]:
    """Each speed-up, and under a combination's what it would be if its parts' multiplied."""
    scale = 100 / max(max(point.speed_up or 1, point.product_of_parts or 1) for point in points)
    bars = []
    for colour, point in enumerate(points):
        gains = {point.name: point.speed_up}
        gains |= {"product of its parts": point.product_of_parts} if point.parts else {}
        for number, (name, gain) in enumerate(gains.items()):
            text = tables.times(gain) or "none"
            shortfall = "" if number else tables.shortfall(point, figure)
            bars.append(Bar(name, colour, text, (gain or 0) * scale, None, number > 0, shortfall))
    return bars


def _curves(points: Sequence[Point], along: str) -> tuple[Chart, list[int]] | None:
    """Quality against seconds or epochs: a line for each seed, and each line's colour."""
    drawn = [
        (colour, point.target, pairs)
        for colour, point in enumerate(points)
        for run in point.runs
        if (pairs := [(getattr(p, along), p.quality) for p in run.curve if p.quality is not None])
    ]
    if not drawn:
        return None
    targets = {target for _, target, _ in drawn}
    across, qualities = zip(*(pair for _, _, pairs in drawn for pair in pairs), strict=True)
    heights = [*qualities, *targets]
    plane = Plane(axes.linear(0, max(across)), axes.linear(min(heights), max(heights)))
    lines = [
        plane.curve(pairs, next((pair for pair in pairs if pair[1] >= target), None))
        for _, target, pairs in drawn
    ]
    target_y = plane.at(0, *targets)[1] if len(targets) == 1 else None
    metrics = ", ".join(dict.fromkeys(point.metric for point in points))
    ticks = plane.x_ticks(), plane.y_ticks(wording.number)
    chart = Chart("epochs" if along == "epoch" else along, metrics, *ticks, lines, [], target_y)
    return chart, [colour for colour, _, _ in drawn]
