"""A study's report as one HTML page, which needs no other file and no script."""

from collections.abc import Sequence
from dataclasses import dataclass

from dawnbench.render import charts, pages
from dawnbench.studies import analysis, tables
from dawnbench.studies.record import PointRecord, Spread, StudyRecord

MOST_NAMES = 24  # in a bar chart; the tables hold them all
BEFORE_MISSES = 80  # if a seed missed, measured values take up only this percentage of the width


@dataclass(frozen=True)
class Bar:
    """`end` and `whisker` are percentages of the chart's width. A miss runs to the edge."""

    name: str
    colour: int
    text: str
    end: float = 0
    whisker: tuple[float, float] | None = None
    is_expected: bool = False
    shortfall: str = ""
    is_open: bool = False  # a seed missed, so the whisker has no upper end


def render(study: StudyRecord) -> str:
    chosen = [point for point in study.points if point.chosen][:MOST_NAMES]
    panels = [tables.TIME, tables.RATE, tables.EPOCHS, tables.SAMPLES, tables.COST, tables.ENERGY]
    shown = tables.known(study, panels) or tables.known(study, [tables.LATENCY])
    curves = (_curves(chosen[: charts.COLOURS], along) for along in ("seconds", "epoch"))
    template = pages.templates(__package__).get_template("study.html")
    return template.render(
        study=study,
        tables=tables,
        chosen=chosen,
        bars={column.title: _bars(chosen, column) for column in shown},
        gains=_gains(chosen) if any(point.parts for point in chosen) else [],
        curves=filter(None, curves),
    )


def _bars(points: Sequence[PointRecord], column: tables.Column) -> list[Bar]:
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


def _gains(points: Sequence[PointRecord]) -> list[Bar]:
    """A bar for each speed-up. A combination gets a second one: the product of its parts'."""
    scale = 100 / max(max(point.speed_up or 1, point.product_of_parts or 1) for point in points)
    bars = []
    for colour, point in enumerate(points):
        gains = {point.name: point.speed_up}
        gains |= {"product of its parts": point.product_of_parts} if point.parts else {}
        for number, (name, gain) in enumerate(gains.items()):
            text = tables.times(gain) or "none"
            shortfall = "" if number else tables.shortfall(point, analysis.deciding(points))
            bars.append(Bar(name, colour, text, (gain or 0) * scale, None, number > 0, shortfall))
    return bars


def _curves(points: Sequence[PointRecord], along: str) -> charts.Chart | None:
    curves = []
    for colour, point in enumerate(points):
        for run in point.runs:
            epoch, is_met = run.figures.get(tables.EPOCHS.figure), point.goal.is_met
            met = (i for i, p in enumerate(run.curve) if p.epoch == epoch and is_met(p.quality))
            curves.append(charts.curve(run.curve, along, next(met, None), colour))
    if not (targets := {points[curve.colour].target for curve in curves if curve.pairs}):
        return None
    x_title = "epochs" if along == "epoch" else along
    metrics = ", ".join(dict.fromkeys(point.metric for point in points))
    return charts.of_quality(curves, targets, x_title, metrics, log=False)
