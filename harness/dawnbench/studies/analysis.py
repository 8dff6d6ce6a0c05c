"""From runs to a study's findings: spreads, the best of what was tuned, and speed-ups. No I/O."""

import math
from collections.abc import Sequence
from statistics import median

from dawnbench.studies.measures import LATENCY, SECONDS
from dawnbench.studies.record import Point, Run, Spread


def spread(values: Sequence[float | None]) -> Spread:
    met = [value for value in values if value is not None]
    middle = median(math.inf if value is None else value for value in values)
    return Spread(
        median=middle if math.isfinite(middle) else None,
        least=min(met, default=None),
        most=max(met, default=None),
        misses=len(values) - len(met),
    )


def spreads(runs: Sequence[Run]) -> dict[str, Spread]:
    names = dict.fromkeys(name for run in runs for name in run.figures)
    return {name: spread([r.figures[name] for r in runs if name in r.figures]) for name in names}


def middle(point: Point, figure: str) -> float | None:
    return point.figures[figure].median if figure in point.figures else None


def deciding(points: Sequence[Point]) -> str:
    """The figure that points are compared by: time to target, or latency where nothing trains."""
    return SECONDS if any(SECONDS in point.figures for point in points) else LATENCY


def compare(points: Sequence[Point]) -> None:
    """Choose a point for each name, and set the speed-ups over the first name."""
    figure = deciding(points)

    def slowness(point: Point) -> tuple[float, float]:
        """Among points that miss, the one that came closest leads."""
        return middle(point, figure) or math.inf, -(middle(point, "best_quality") or 0)

    best: dict[str, Point] = {}
    for point in points:
        best[point.name] = min(best.get(point.name, point), point, key=slowness)
    baseline = middle(best[points[0].name], figure)
    for point in best.values():
        point.chosen = True
        if baseline and (taken := middle(point, figure)):
            point.speed_up = baseline / taken
    for point in best.values():
        gains = [gain for part in point.parts if (gain := best[part].speed_up)]
        if gains and len(gains) == len(point.parts):
            point.product_of_parts = math.prod(gains)
