"""The arithmetic that turns measurements into the four figures. No I/O."""

from collections.abc import Sequence
from statistics import fmean

from dawnbench.results import Figures, Latency, Point, Price, Result, RunSet

SMALLEST_SET = 3


def first_at_target(curve: Sequence[Point], target: float) -> int | None:
    """The index of the first checkpoint that meets the target."""
    met = (i for i, p in enumerate(curve) if p.quality is not None and p.quality >= target)
    return next(met, None)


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
    """The figures of one run that count."""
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
    """The mean without the best and the worst. A miss (None) is the worst; two leave no figure."""
    met = sorted(value for value in values if value is not None)
    if len(values) < SMALLEST_SET or len(values) - len(met) > 1:
        return None
    return fmean(met[1 : len(values) - 1])


def misfit(planned: RunSet, results: Sequence[Result]) -> str | None:
    """Why these results are not runs of that set, if they are not."""
    seeds = {member.run_id: member.seed for member in planned.runs}
    if len(set(seeds.values())) < len(planned.runs):
        return "it lists one run or one seed twice"
    for result in results:
        entry, first = result.entry, results[0]
        claimed = (result.set_id, entry.name, result.task.name, entry.seed)
        if claimed != (planned.set_id, planned.entry, planned.task, seeds.get(result.run_id, -1)):
            return f"{result.run_id} has another set, entry, task or seed than was planned"
        same_code = (entry.source_hash, entry.config) == (
            first.entry.source_hash,
            first.entry.config,
        )
        if not same_code or result.task.target != first.task.target:
            return "its runs differ in source, config or target"
    return None


def misses(results: Sequence[Result]) -> int:
    return sum(result.status != "reached" for result in results)


def settle(planned: RunSet, results: Sequence[Result]) -> RunSet:
    """A set with the status and figures that follow from the runs made so far."""
    figures = Figures()
    if len(results) < len(planned.runs) or any(r.status == "interrupted" for r in results):
        status = "interrupted"
    elif misses(results) > 1:
        status = "void"
    elif len(results) < SMALLEST_SET:
        status = "provisional"
    else:
        status = "valid"
        runs = [of_run(result).model_dump() for result in results]
        figures = Figures(**{name: trimmed_mean([run[name] for run in runs]) for name in runs[0]})
    return planned.model_copy(update={"status": status, "figures": figures})
