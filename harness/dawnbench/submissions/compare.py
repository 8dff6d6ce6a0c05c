"""`dawnbench compare`: two runs or sets side by side, and whether B is better than A."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, variance
from typing import Any, Literal

from dawnbench.render.tables import text_table
from dawnbench.results import Figures, Result, figures, notes, ranking
from dawnbench.results.figures import LABELS
from dawnbench.submissions.stored import Stored
from dawnbench.system import UserError

# Student's t for a two-sided 95% interval, by degrees of freedom. A missing row rounds down.
T_95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 8: 2.306, 12: 2.179, 30: 2.042}
MARGIN = 0.1  # two figures count as the same if they are within 10% of each other
Verdict = Literal["better", "worse", "same", "inconclusive", "not comparable", "not in both"]


@dataclass(frozen=True)
class FigureRow:
    metric: str
    a: float | None
    b: float | None
    ratio: float | None = None  # b / a
    interval: tuple[float, float] | None = None
    verdict: Verdict = "not in both"
    """How b compares with a. For every figure, less is better."""
    because: str | None = None  # why the row has no ratio or no interval


@dataclass(frozen=True)
class Comparison:
    a: dict[str, Any]
    b: dict[str, Any]
    figures: list[FigureRow]
    differences: dict[str, tuple[Any, Any]]
    """A's and B's value for each fact of hardware, software or rules in which they differ."""
    margin: float = MARGIN


def compare(a: Stored, b: Stored) -> Comparison:
    first, second = a.results[0], b.results[0]
    if (one := first.task.name) != (other := second.task.name):
        raise UserError(f"One is a result on {one} and one on {other}: they do not compare.")
    left, right = _facts(first), _facts(second)
    pairs = {key: (left.get(key), right.get(key)) for key in left | right}
    rows = [_row(metric, a, b) for metric in Figures.model_fields]
    return Comparison(_about(a), _about(b), rows, {k: v for k, v in pairs.items() if v[0] != v[1]})


def without_figures(side: Stored) -> str | None:
    return ranking.no_figures_because(side.run_set, side.results) if side.run_set else None


def interval(ratio: float, a: Sequence[float], b: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of a ratio, from the pooled spread of both sides' logarithms."""
    if (freedom := len(a) + len(b) - 2) < 1:
        return None
    squares = sum((len(s) - 1) * variance(map(math.log, s)) for s in (a, b) if len(s) > 1)
    error = math.sqrt(squares / freedom * (1 / len(a) + 1 / len(b)))
    factor = math.exp(min(T_95[max(row for row in T_95 if row <= freedom)] * error, 100))
    return ratio / factor, ratio * factor


def _values(side: Stored, metric: str) -> list[float | None]:
    if without_figures(side):
        return [None]
    return [getattr(figures.of_run(result), metric) for result in side.results]


def _figure(values: list[float | None]) -> float | None:
    if len(values) >= figures.SMALLEST_SET:
        return figures.trimmed_mean(values)
    return None if None in values else sum(filter(None, values)) / len(values)


def _row(metric: str, side_a: Stored, side_b: Stored) -> FigureRow:
    of_a, of_b = _values(side_a, metric), _values(side_b, metric)
    a, b = _figure(of_a), _figure(of_b)
    if not a or not b:
        sides = {"A": without_figures(side_a), "B": without_figures(side_b)}
        reasons = (f"{name} has no figures: {why}" for name, why in sides.items() if why)
        return FigureRow(metric, a, b, because="; ".join(reasons) or None)
    if reason := _not_comparable_because(side_a.results + side_b.results):
        return FigureRow(metric, a, b, verdict="not comparable", because=reason)
    ratio, met_a, met_b = b / a, [v for v in of_a if v], [v for v in of_b if v]
    # The interval is around the ratio of geometric means, so it is widened to include `ratio`.
    if not (bounds := interval(geometric_mean(met_b) / geometric_mean(met_a), met_a, met_b)):
        because = "one run on each side shows no spread; use runs=3 or more"
        return FigureRow(metric, a, b, ratio, None, "inconclusive", because)
    bounds = min(bounds[0], ratio), max(bounds[1], ratio)
    verdict = _verdict(*bounds)
    missed = [name for name, values in (("A", of_a), ("B", of_b)) if None in values]
    if not missed:
        return FigureRow(metric, a, b, ratio, bounds, verdict)
    # A miss is slower by an unknown amount, so only a verdict against its own side stands.
    stands = (missed, verdict) in ((["A"], "better"), (["B"], "worse"))
    because = f"a run of {' and of '.join(missed)} missed, so there is no interval"
    return FigureRow(metric, a, b, ratio, None, verdict if stands else "inconclusive", because)


def _verdict(low: float, high: float) -> Verdict:
    if low >= 1 / (1 + MARGIN) and high <= 1 + MARGIN:
        return "same"
    return "better" if high < 1 else "worse" if low > 1 else "inconclusive"


def _not_comparable_because(runs: Sequence[Result]) -> str | None:
    """Imported results have no data fingerprint, which does not count as other data."""
    kinds: dict[str, set[Any]] = {
        "only one is a smoke run": {run.conditions.smoke for run in runs},
        "the targets differ": {(run.task.metric, run.task.target) for run in runs},
        "the data differs": {run.task.data_fingerprint for run in runs} - {None},
    }
    return next((reason for reason, values in kinds.items() if len(values) > 1), None)


def _about(side: Stored) -> dict[str, Any]:
    runs = side.results
    first, alone = runs[0], len(runs) == 1
    curve = first.training.curve if first.training else []
    counting = figures.counting(first)
    return {
        "entry": first.entry.name,
        "id": side.run_set.set_id if side.run_set else first.run_id,
        "runs": len(runs),
        "reached": sum(run.status == "reached" for run in runs),
        "ranked": bool(side.run_set and ranking.judged(side.run_set, runs).ranked),
        "seed": first.entry.seed if alone else None,
        "epochs to target": curve[counting].epoch if alone and counting is not None else None,
        "inference quality": first.inference.quality if alone and first.inference else None,
        "notes": notes.of(runs),
    }


def _facts(result: Result) -> dict[str, Any]:
    system, entry = result.system, result.entry
    gpus = [gpu.name for gpu in system.gpus if gpu.used]
    return {
        "hardware": result.self_reported.hardware if result.self_reported else None,
        "cpu": system.cpu,
        "cores": system.cores,
        "memory (GiB)": system.memory_bytes and round(system.memory_bytes / 2**30),
        "gpus": f"{len(gpus)} x {gpus[0]}" if gpus else None,
        "driver": system.driver,
        "other GPU processes": system.other_gpu_processes or None,
        "instance": system.instance,
        "price ($/h)": system.price and system.price.usd_per_hour,
        "os": system.os,
        "runtime": " ".join(filter(None, (system.runtime, system.runtime_version))),
        "base image": entry.base_image,
        "harness": result.harness_version,
        "source": entry.source_hash,
        "smoke": result.conditions.smoke,
        "profiled": result.conditions.profiled,
        "watched": result.conditions.watched,
        "target": result.task.target,
        "data": result.task.data_fingerprint,
        **{f"asset {asset.name}": asset.sha256 for asset in entry.assets},
        **{f"entry.{key}": value for key, value in entry.config.items()},
        **{f"package {name}": version for name, version in entry.packages.items()},
    }


def as_text(comparison: Comparison) -> str:
    def cell(value: Any) -> str:
        text = "-" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
        return " ".join(re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", text).split())

    def note(row: FigureRow) -> str:
        bounds = " (95%: {:.2f} to {:.2f})".format(*row.interval) if row.interval else ""
        if not row.ratio:
            return row.verdict if row.a and row.b else ""
        margin = f" within {comparison.margin:.0%}" if row.verdict == "same" else ""
        return f"B/A {row.ratio:.2f}{bounds}: {row.verdict}{margin}"

    a, b = comparison.a, comparison.b
    shown = [key for key in a if key != "notes" and (a[key], b[key]) != (None, None)]
    rows = [("", "A", "B", ""), *((key, cell(a[key]), cell(b[key]), "") for key in shown)]
    for row in comparison.figures:
        rows.append(("{} ({})".format(*LABELS[row.metric]), cell(row.a), cell(row.b), note(row)))
    lines = [text_table(rows)]
    if reasons := dict.fromkeys(row.because for row in comparison.figures if row.because):
        lines += ["", *(f"{cell(reason[0].upper() + reason[1:])}." for reason in reasons)]
    for name, side in (("A", a), ("B", b)):
        if side["notes"]:
            lines += ["", f"Of {name}: {cell('; '.join(side['notes']))}."]
    lines += ["", "What differs:" if comparison.differences else "Hardware and software are equal."]
    differences = [(key, *map(cell, pair)) for key, pair in comparison.differences.items()]
    return "\n".join([*lines, text_table(differences)]).rstrip()
