"""The arithmetic that turns measurements into the four figures. No I/O."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, Literal, NamedTuple

from dawnbench.results.metrics import Target
from dawnbench.results.schema import (
    Confirmation,
    CurvePoint,
    Figures,
    Latency,
    Price,
    Result,
    RunSet,
)

SMALLEST_SET = 3
FREE_SHARE = 0.1
"""A confirmation may take this share of the checkpoint's time before any time is added."""
FEWEST_LATER = 4


class Label(NamedTuple):
    title: str
    unit: Literal["s", "$", "ms"]


LABELS = {
    "train_seconds": Label("time to target", "s"),
    "train_cost_usd": Label("cost to target", "$"),
    "latency_ms": Label("latency", "ms"),
    "cost_usd_per_10k": Label("cost of 10,000", "$"),
}
"""What every report calls the fields of `Figures`."""


def first_at_target(curve: Sequence[CurvePoint], target: Target) -> int | None:
    met = (i for i, p in enumerate(curve) if target.is_met(p.quality))
    return next(met, None)


def first_steady(
    curve: Sequence[CurvePoint], target: Target, refuted: Collection[int] = ()
) -> int | None:
    """The index of the first checkpoint at the target after which the curve stays there.

    For a target of 0.94, the curve 0.941, 0.938, 0.939, 0.942, 0.943 gives the fourth. From that
    checkpoint on, misses must never outnumber hits, up to twice its time and over at least the next
    four. If earlier hits were passed over as lucky, it must also score above them all, or end with
    a lead of as many hits as they were.
    """
    scored = [(i, p.seconds, p.quality) for i, p in enumerate(curve) if p.quality is not None]
    merit = target.metric.merit
    marks = [1 if target.is_met(quality) and i not in refuted else -1 for i, _, quality in scored]
    lucky: list[float] = []
    for place, (index, seconds, quality) in enumerate(scored):
        if marks[place] < 0:
            continue
        end = max(place + 1 + FEWEST_LATER, sum(time <= 2 * seconds for _, time, _ in scored))
        leads = list(accumulate(marks[place:end]))
        if min(leads) >= 0 and (leads[-1] >= len(lucky) or merit(quality) > max(lucky)):
            return index
        lucky.append(merit(quality))
    return None


def counting(result: Result) -> int | None:
    """The index of the checkpoint whose time counts."""
    curve, target = result.training.curve if result.training else [], result.task.goal
    if not result.audit:
        return first_at_target(curve, target)
    refuted = {made.index for made in result.audit.confirmations if not target.is_met(made.quality)}
    return first_steady(curve, target, refuted)


def best_quality(result: Result) -> float | None:
    curve = result.training.curve if result.training else []
    scored = (point.quality for point in curve if point.quality is not None)
    return max(scored, key=result.task.goal.metric.merit, default=None)


def confirmation(result: Result) -> Confirmation | None:
    made, index = result.audit.confirmations if result.audit else [], counting(result)
    return next((one for one in made if one.index == index), None)


def derived(result: Result) -> dict[str, float | None]:
    """The fields of `training` that follow from the rest."""
    seconds = added = joules = None
    if result.training and (index := counting(result)) is not None:
        point = result.training.curve[index]
        seconds, joules = point.seconds, point.energy_joules
        if made := confirmation(result):
            work = made.load_seconds + made.answer_seconds - made.floor_seconds
            added = max(0.0, work - FREE_SHARE * seconds)
            seconds += added
    return {
        "seconds_to_target": seconds,
        "added_seconds": added,
        "energy_joules": joules,
        "cost_usd": cost(seconds, result.system.price),
    }


def audited_curve(result: Result) -> list[CurvePoint]:
    """The curve for formats that count the first point at the target, such as DAWNBench's.

    Lucky hits lose their quality, and the added time is included, so that such a format arrives at
    the audited time to target.
    """
    assert result.training
    curve, added = result.training.curve, result.training.added_seconds or 0
    first = len(curve) if (index := counting(result)) is None else index
    return [
        point.model_copy(update={"quality": None})
        if result.task.goal.is_met(point.quality)
        else point
        for point in curve[:first]
    ] + [point.model_copy(update={"seconds": point.seconds + added}) for point in curve[first:]]


def cost(seconds: float | None, price: Price | None) -> float | None:
    return None if seconds is None or price is None else seconds / 3600 * price.usd_per_hour


def cost_per_10k(latency_ms: float, price: Price | None) -> float | None:
    return cost(latency_ms / 1000 * 10_000, price)


def latency(nanoseconds: Sequence[int], first: Sequence[bool] | None) -> Latency:
    """Summarise round trips; `first` marks each passage's first item, where items share one."""
    ordered = sorted(nanoseconds)
    p50, p90, p99 = (ordered[(len(ordered) * p + 99) // 100 - 1] / 1e6 for p in (50, 90, 99))
    mean_all = fmean(nanoseconds) / 1e6
    mean_first = None
    if first is not None:
        mean_first = fmean(ns for ns, new in zip(nanoseconds, first, strict=True) if new) / 1e6
    mean = max(mean_all, mean_first or 0)
    return Latency(mean=mean, p50=p50, p90=p90, p99=p99, mean_all=mean_all, mean_first=mean_first)


def of_run(result: Result) -> Figures:
    """A run's four figures. Each is None if it is unknown or missed the target."""
    figures = Figures()
    if result.status in ("failed", "interrupted"):
        return figures
    if result.training:
        figures.train_seconds = result.training.seconds_to_target
        figures.train_cost_usd = result.training.cost_usd
    if (inference := result.inference) and inference.meets_target:
        figures.latency_ms = inference.latency_ms.mean if inference.latency_ms else None
        figures.cost_usd_per_10k = inference.cost_usd_per_10k
    return figures


def trimmed_mean(values: Sequence[float | None]) -> float | None:
    """The mean without the best and the worst. One miss (None) is the worst; two give None."""
    met = sorted(value for value in values if value is not None)
    if len(values) < SMALLEST_SET or len(values) - len(met) > 1:
        return None
    return fmean(met[1 : len(values) - 1])


def misfit(planned: RunSet, results: Sequence[Result]) -> str | None:
    """Why these results are not runs of that set, if they are not."""
    seeds = {member.run_id: member.seed for member in planned.runs}
    if len(set(seeds.values())) < len(planned.runs):
        return "it lists one run or one seed twice"
    first = _in_common(results[0]) if results else {}
    for result in results:
        entry = result.entry
        claimed = (result.set_id, entry.name, result.task.name, entry.seed)
        if claimed != (planned.set_id, planned.entry, planned.task, seeds.get(result.run_id, -1)):
            return f"{result.run_id} has another set, entry, task or seed than was planned"
        if result.rules > 1 and result.set_runs != planned.runs:
            return f"{result.run_id} was one of {len(result.set_runs)} runs, which are not these"
        own = _in_common(result)
        if differing := [name for name, value in own.items() if value != first[name]]:
            return f"its runs differ in {' and '.join(differing)}"
    return None


def _in_common(result: Result) -> dict[str, Any]:
    entry, system = result.entry, result.system
    return {
        "source": entry.source_hash,
        "config": entry.config,
        "target": result.task.target,
        "data": result.task.data_fingerprint,
        "assets": entry.assets,
        "image": entry.image_id,
        "hardware": (system.cpu, system.cores, system.gpus, system.instance),
        "price": system.price,
        "rules": (result.rules, result.conditions.limits),
        "control run": result.audit and result.audit.control,
    }


def misses(results: Sequence[Result]) -> int:
    return sum(result.status != "reached" for result in results)


def set_status(planned: RunSet, results: Sequence[Result]) -> str:
    if len(results) < len(planned.runs) or any(r.status == "interrupted" for r in results):
        return "interrupted"
    if misses(results) > 1:
        return "void"
    return "provisional" if len(results) < SMALLEST_SET else "valid"


def of_set(results: Sequence[Result]) -> Figures:
    runs = [of_run(result).model_dump() for result in results]
    return Figures(**{name: trimmed_mean([run[name] for run in runs]) for name in runs[0]})
