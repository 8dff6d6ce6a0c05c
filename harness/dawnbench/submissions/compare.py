"""`dawnbench compare`: two runs or sets side by side, and whether their figures agree."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance
from typing import Any, Literal

from dawnbench import figures
from dawnbench.errors import UserError
from dawnbench.results import Figures, Result
from dawnbench.submissions.stored import Stored

# Student's t for a two-sided 95% interval, by degrees of freedom; between rows, the wider holds.
T_95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 8: 2.306, 12: 2.179, 30: 2.042}
WIDEST_AGREEMENT = 4  # the interval's upper end over its lower, as from 0.5 to 2
TITLES = {
    "train_seconds": "time to target (s)",
    "train_cost_usd": "cost to target ($)",
    "latency_ms": "latency (ms)",
    "cost_usd_per_10k": "cost of 10,000 ($)",
}


@dataclass(frozen=True)
class Row:
    metric: str
    a: float | None
    b: float | None
    ratio: float | None = None
    """b over a."""
    interval: tuple[float, float] | None = None
    verdict: Literal["agree", "differ", "too noisy to tell", "spread unknown", "not in both"] = (
        "not in both"
    )


@dataclass(frozen=True)
class Comparison:
    a: dict[str, Any]
    b: dict[str, Any]
    figures: list[Row]
    differences: dict[str, tuple[Any, Any]]
    """What is not the same in hardware, software and rules."""


def compare(a: Stored, b: Stored) -> Comparison:
    tasks = [side.runs[0].result.task.name for side in (a, b)]
    if tasks[0] != tasks[1]:
        raise UserError(
            f"One is a result on {tasks[0]} and one on {tasks[1]}: they do not compare."
        )
    left, right = _facts(a.runs[0].result), _facts(b.runs[0].result)
    pairs = {key: (left.get(key), right.get(key)) for key in left | right}
    rows = [_row(metric, _values(a, metric), _values(b, metric)) for metric in Figures.model_fields]
    return Comparison(_about(a), _about(b), rows, {k: v for k, v in pairs.items() if v[0] != v[1]})


def interval(ratio: float, a: Sequence[float], b: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of a ratio, from the pooled spread of both sides' logarithms."""
    if (freedom := len(a) + len(b) - 2) < 1:
        return None
    squares = sum((len(s) - 1) * variance(map(math.log, s)) for s in (a, b) if len(s) > 1)
    error = math.sqrt(squares / freedom * (1 / len(a) + 1 / len(b)))
    factor = math.exp(T_95[max(row for row in T_95 if row <= freedom)] * error)
    return ratio / factor, ratio * factor


def _values(side: Stored, metric: str) -> list[float | None]:
    return [getattr(figures.of_run(run.result), metric) for run in side.runs]


def _figure(values: list[float | None]) -> float | None:
    if len(values) >= figures.SMALLEST_SET:
        return figures.trimmed_mean(values)
    met = [value for value in values if value is not None]
    return sum(met) / len(met) if len(met) == len(values) else None


def _row(metric: str, of_a: list[float | None], of_b: list[float | None]) -> Row:
    a, b = _figure(of_a), _figure(of_b)
    if not a or not b:
        return Row(metric, a, b)
    bounds = interval(b / a, [v for v in of_a if v], [v for v in of_b if v])
    if bounds is None:
        return Row(metric, a, b, b / a, None, "spread unknown")
    if not bounds[0] <= 1 <= bounds[1]:
        return Row(metric, a, b, b / a, bounds, "differ")
    tight = bounds[1] / bounds[0] <= WIDEST_AGREEMENT
    return Row(metric, a, b, b / a, bounds, "agree" if tight else "too noisy to tell")


def _about(side: Stored) -> dict[str, Any]:
    runs = [run.result for run in side.runs]
    training, inference = runs[0].training, runs[0].inference
    curve = training.curve if training else []
    counting = figures.first_at_target(curve, runs[0].task.target)
    alone = len(runs) == 1
    return {
        "entry": runs[0].entry.name,
        "id": side.run_set.set_id if side.run_set else runs[0].run_id,
        "runs": len(runs),
        "reached": sum(run.status == "reached" for run in runs),
        "ranked": all(run.ranked for run in runs),
        "seed": runs[0].entry.seed if alone else None,
        "epochs to target": curve[counting].epoch if alone and counting is not None else None,
        "inference quality": inference.quality if alone and inference else None,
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

    def line(title: str, a: Any, b: Any, note: str = "") -> str:
        return f"{cell(title):<22} {cell(a):<28} {cell(b):<28} {note}".rstrip()

    def note(row: Row) -> str:
        bounds = " (95%: {:.2f} to {:.2f})".format(*row.interval) if row.interval else ""
        return f"B/A {row.ratio:.2f}{bounds}: {row.verdict}" if row.ratio else ""

    a, b = comparison.a, comparison.b
    lines = [line("", "A", "B")]
    lines += (line(key, a[key], b[key]) for key in a if (a[key], b[key]) != (None, None))
    lines += (line(TITLES[row.metric], row.a, row.b, note(row)) for row in comparison.figures)
    if any(row.verdict == "spread unknown" for row in comparison.figures):
        lines += ["", "One run on each side shows no spread. Use runs=3 on either for a verdict."]
    lines += ["", "What differs:" if comparison.differences else "Hardware and software are equal."]
    lines += (line(key, *pair) for key, pair in comparison.differences.items())
    return "\n".join(lines)
