"""Reading the figures that a study needs from one stored run."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dawnbench.results import Result, figures, store
from dawnbench.results.metrics import Target
from dawnbench.run.launchers.base import FINISHED, Attempt
from dawnbench.studies.record import RunRecord

SECONDS, LATENCY = "seconds_to_target", "latency_ms"


def seconds_to(threshold: float) -> str:
    return f"seconds_to_{threshold:g}"


def of(attempt: Attempt | None, thresholds: Sequence[float]) -> RunRecord:
    if attempt is None:
        return RunRecord(status="unfinished")
    if (folder := attempt.folder) is None:
        return RunRecord(status="failed", error=attempt.error)
    result = store.read(Result, folder / "result.json")
    cut_short = "failed" if attempt.error else "unfinished"
    return RunRecord(
        status=cut_short if result.status == "interrupted" else result.status,
        folder=f"{folder.parent.name}/{folder.name}",
        seed=result.entry.seed,
        error=attempt.error or result.error,
        hardware=result.hardware,
        shared=_shared(result, folder),
        figures=_figures(result, folder, thresholds) if result.status in FINISHED else {},
        curve=result.training.curve if result.training else [],
    )


def _figures(result: Result, folder: Path, thresholds: Sequence[float]) -> dict[str, float | None]:
    known: dict[str, float | None] = {}
    if result.inference:
        known[LATENCY] = figures.of_run(result).latency_ms
        known["best_quality"] = result.inference.quality
    if not (training := result.training):
        return known
    for threshold in thresholds:
        index = figures.first_at_target(training.curve, Target(result.task.goal.metric, threshold))
        known[seconds_to(threshold)] = None if index is None else training.curve[index].seconds
    met = None if (index := figures.counting(result)) is None else training.curve[index]
    known[SECONDS] = training.seconds_to_target
    known["epochs_to_target"] = met.epoch if met else None
    if (best := figures.best_quality(result)) is not None:
        known["best_quality"] = best
    if samples := _samples(folder):
        seconds, count = samples[-1]
        known["samples_per_second"] = count / seconds
        if not met:
            known["samples_to_target"] = None
        elif earlier := [count for seconds, count in samples if seconds <= met.seconds]:
            known["samples_to_target"] = earlier[-1]
    if result.system.price:
        known["cost_usd"] = training.cost_usd
    if training.energy_joules is not None or (result.system.energy_of and not met):
        known["energy_joules"] = training.energy_joules
    return known


def _samples(folder: Path) -> list[tuple[float, float]]:
    """(seconds, samples) for each call of `run.log(samples=...)` on rank 0."""
    logged = []
    with suppress(OSError, ValueError), (folder / "logs" / "log.jsonl").open("rb") as journal:
        for values in map(json.loads, journal):
            if values.get("seconds") and (values.get("samples") or 0) > 0:
                logged += [] if values.get("rank") else [(values["seconds"], values["samples"])]
    return logged


def _shared(result: Result, folder: Path) -> str | None:
    if result.conditions.shared:
        return result.conditions.shared
    if (note := folder / "shared.txt").exists():  # runs of rules version 1 have this file
        return note.read_text(encoding="utf-8").strip()
    return "a GPU with other processes" if result.system.other_gpu_processes else None
