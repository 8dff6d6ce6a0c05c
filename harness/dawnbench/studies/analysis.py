"""Comparing a study's points: medians over seeds, the best tuned values, and speed-ups."""

import math
from collections.abc import Sequence
from statistics import median

from dawnbench.studies.measures import LATENCY, SECONDS
from dawnbench.studies.record import PointRecord, RunRecord, Spread


def spread(values: Sequence[float | None]) -> Spread:
    met = [value for value in values if value is not None]
    middle = median(math.inf if value is None else value for value in values)
    return Spread(
        median=middle if math.isfinite(middle) else None,
        least=min(met, default=None),
        most=max(met, default=None),
        misses=len(values) - len(met),
    )


def spreads(runs: Sequence[RunRecord]) -> dict[str, Spread]:
    names = dict.fromkeys(name for run in runs for name in run.figures)
    return {name: spread([r.figures[name] for r in runs if name in r.figures]) for name in names}


def deciding(points: Sequence[PointRecord]) -> str:
    """Points are compared by time to target, or by latency if no entry trains."""
    return SECONDS if any(SECONDS in point.figures for point in points) else LATENCY


def compare(points: Sequence[PointRecord]) -> None:
    """Mark the fastest point of each name as chosen, and set its speed-up over the first name."""
    figure = deciding(points)

    def slowness(point: PointRecord) -> tuple[float, float]:
        """If all points miss the target, the one with the best quality is chosen."""
        quality = point.median("best_quality")
        shortfall = math.inf if quality is None else -point.goal.metric.merit(quality)
        return point.median(figure) or math.inf, shortfall

    best: dict[str, PointRecord] = {}
    for point in points:
        best[point.name] = min(best.get(point.name, point), point, key=slowness)
    baseline = best[points[0].name].median(figure)
    for point in best.values():
        point.chosen = True
        if baseline and (taken := point.median(figure)):
            point.speed_up = baseline / taken
    for point in best.values():
        gains = [gain for part in point.parts if (gain := best[part].speed_up)]
        if gains and len(gains) == len(point.parts):
            point.product_of_parts = math.prod(gains)
