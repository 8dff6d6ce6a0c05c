"""`dawnbench verify`: recompute all that a stored result lets us recompute."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dawnbench import tasks
from dawnbench.config.composition import entry_config
from dawnbench.config.entries import LOADERS, hash_files
from dawnbench.machine import instances
from dawnbench.referee import rules
from dawnbench.referee.audit import evidence, twins
from dawnbench.results import figures, judging, ranking, schema, store
from dawnbench.results.schema import (
    EVIDENCE,
    PREDICTIONS,
    ROUND_TRIPS,
    Evidence,
    Result,
    RoundTrips,
)
from dawnbench.run import planning
from dawnbench.submissions import stored
from dawnbench.submissions.stored import StoredRun
from dawnbench.system import paths
from dawnbench.system.errors import UserError, explain
from dawnbench.system.files import read_json
from dawnbench.tasks import assets, datasets
from dawnbench.tasks.datasets import Dataset

FAILS_THE_AUDIT = "it fails the audit"
Faults = Iterator[str]
Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Verdict:
    file: str
    problems: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{'FAILED' if self.problems else 'ok':<7}{self.file}"]
        lines += (f"  {problem}" for problem in self.problems)
        lines += (f"  not checked: {what}" for what in self.unchecked)
        return "\n".join(lines)


class Unchecked(Exception):
    """A check cannot be made on this machine."""


def verify(folder: Path) -> list[Verdict]:
    """A verdict for each result and set under a folder."""
    _dataset.cache_clear()
    verdicts = [verify_run(path) for path in store.search(folder)]
    return verdicts + [verify_set(path) for path in store.search(folder, "set.json")]


def verify_run(path: Path) -> Verdict:
    verdict = Verdict(str(path))
    try:
        (run,) = stored.read(path).runs
    except UserError as error:
        verdict.problems.append(str(error))
        return verdict
    checks: list[Callable[[StoredRun], Faults]] = [_training, _standing]
    if run.result.self_reported:
        verdict.unchecked.append("it is self-reported, so only its arithmetic can be")
    else:
        checks += (_status, source, _official_data, _ranking, _instance, _latency, _scored, _served)
        checks += (_price, _limits, _findings, _audit)
    for check in checks:
        try:
            verdict.problems += check(run)
        except UserError as error:
            verdict.problems.append(str(error))
        except Unchecked as reason:
            verdict.unchecked.append(str(reason))
    verdict.problems = list(dict.fromkeys(verdict.problems))
    verdict.unchecked = list(dict.fromkeys(verdict.unchecked))
    return verdict


def verify_set(path: Path) -> Verdict:
    try:
        return Verdict(str(path), list(_set(stored.read(path))))
    except UserError as error:
        return Verdict(str(path), [str(error)])


def _task(name: str) -> tasks.Task:
    if name not in tasks.names():
        raise Unchecked(f"rules and quality, for want of the task {name!r}; set {tasks.FOLDERS}")
    return tasks.find(name)


def _differs(name: str, claimed: Any, actual: Any, source: str) -> Faults:
    numbers = isinstance(claimed, float) and isinstance(actual, float)
    if not (math.isclose(claimed, actual, rel_tol=1e-9) if numbers else claimed == actual):
        yield f"{name} is {claimed!r:.200}, but {source} {actual!r:.200}"


def _training(run: StoredRun) -> Faults:
    result, training = run.result, run.result.training
    if not training:
        return
    sources = {"cost_usd": "price and time give", "added_seconds": "the confirmation gives"}
    for name, value in figures.derived(result).items():
        gives = sources.get(name, "the curve gives")
        yield from _differs(f"training.{name}", getattr(training, name), value, gives)
    times = [point.seconds for point in training.curve]
    if training.wall_seconds is not None:
        times.append(training.wall_seconds)
    if times != sorted(times) and not result.self_reported:
        yield "training.curve: its seconds do not rise up to training.wall_seconds"


def _standing(run: StoredRun) -> Faults:
    result = run.result
    ranked = not (result.unranked_because or result.self_reported)
    yield from _differs("ranked", result.ranked, ranked, "unranked_because makes it")
    if result.rules > 1:
        yield from _differs("standing", result.standing, ranking.standing(result), "it is")
    if inference := result.inference:
        meets = result.task.goal.is_met(inference.quality)
        yield from _differs("inference.meets_target", inference.meets_target, meets, "it is")


def _status(run: StoredRun) -> Faults:
    result = run.result
    if result.status in ("reached", "missed"):
        if not result.inference or result.error:
            yield f"status is '{result.status}', but the run has an error or no inference"
        elif result.training:
            met = figures.counting(result) is not None
            yield from _differs("status", result.status, _word(met), "the curve gives")
        else:
            met = result.task.goal.is_met(result.inference.quality)
            yield from _differs("status", result.status, _word(met), "its quality gives")


def _word(reached: bool) -> str:
    return "reached" if reached else "missed"


def source(run: StoredRun) -> Faults:
    """Whether the snapshot is the code, pins and config that the result names."""
    recorded, entry = run.result.entry, run.entry()
    gives = "the snapshot gives"
    yield from _differs("entry.source_hash", recorded.source_hash, entry.source_hash, gives)
    yield from _differs("entry.pins_hash", recorded.pins_hash, hash_files(entry.pins), gives)
    yield from _differs("entry.framework", recorded.framework, entry.framework, gives)
    overrides = planning.repeating(run.result, entry)
    values = entry_config(entry, overrides, run.result.conditions.smoke)
    values = json.loads(paths.without_home(json.dumps(values, ensure_ascii=False)))
    for key in sorted(values.keys() | recorded.config.keys()):
        yield from _differs(f"entry.config.{key}", recorded.config.get(key), values.get(key), gives)
    if entry.trains != bool(run.result.training):
        yield "training: the result and the snapshot disagree on whether the entry trains"
    if run.result.inference and entry.prepares != bool(run.result.preparation):
        yield "preparation: the result and the snapshot disagree on whether the entry prepares"
    if run.result.inference and run.result.training and not run.result.conditions.rescored_from:
        loader = values.get("loader") if f"{LOADERS}/job.py" in entry.files else None
        made, due = (
            run.result.repackaging,
            loader.get("format") if isinstance(loader, dict) else None,
        )
        yield from _differs("repackaging", made and made.format, due, gives)
    declared = assets.parse(values, _task(run.result.task.name)).values()
    wanted = [(asset.name, asset.revision) for asset in map(assets.expected, declared)]
    used = [(asset.name, asset.revision) for asset in recorded.assets]
    yield from _differs("entry.assets", used, wanted, gives)


def _ranking(run: StoredRun) -> Faults:
    result, task = run.result, _task(run.result.task.name)
    yield from _differs("task.metric", result.task.goal.metric, task.metric, "the task's is")
    isolated = result.system.runtime == "docker"
    yield from _differs(
        "conditions.isolated", result.conditions.isolated, isolated, "system.runtime makes it"
    )
    if not result.task.own_target:
        yield from _differs("task.target", result.task.target, task.rules.target, "the task's is")
    if result.ranked:
        for reason in rules.unranked_because(result, task, trains=bool(result.training)):
            yield f"ranked is True, but {reason}"


def _official_data(run: StoredRun) -> Faults:
    claimed, known = run.result.task, _task(run.result.task.name).rules.fingerprint
    if not claimed.official_data or claimed.data_fingerprint == known:
        return
    here = _dataset(claimed.name, False)
    official = here.fingerprint if here and here.official else known
    if not official:
        raise Unchecked(f"that the data was official, for want of {claimed.name}'s archives")
    if claimed.data_fingerprint != official:
        yield "task.official_data is True, but task.data_fingerprint is not the official one"


def _instance(run: StoredRun) -> Faults:
    system = run.result.system
    price, listed = system.price, None
    if system.instance:
        listed = instances.find(system.instance).price
        if mismatch := instances.mismatch(system.instance, system.gpus):
            yield f"system.instance: {mismatch}"
    if price and listed and (price.source, price.as_of) == (listed.source, listed.as_of):
        name = "system.price.usd_per_hour"
        yield from _differs(name, price.usd_per_hour, listed.usd_per_hour, "its source gives")
    if price and (reason := instances.cost_unranked_because(run.result.system)):
        raise Unchecked(f"the costs, which do not rank, as {reason}")


def _price(run: StoredRun) -> Faults:
    result, price = run.result, run.result.system.price
    if result.rules > 1 and price:
        if price.usd_per_hour == 0:
            yield "system.price.usd_per_hour is 0, which is no price"
        latest = result.started.date() + timedelta(days=1)  # somewhere it is tomorrow already
        if price.as_of and price.as_of > latest:
            yield f"system.price.as_of is {price.as_of}, which is after the run"


def _limits(run: StoredRun) -> Faults:
    missing = rules.MOST_SECONDS.keys() - run.result.conditions.limits.keys()
    if run.result.rules > 1 and missing:
        yield f"conditions.limits lacks {', '.join(sorted(missing))}"


def _findings(run: StoredRun) -> Faults:
    """The recorded measurements, judged again."""
    result = run.result
    if result.rules not in range(1, schema.RULES + 1):
        yield f"rules is {result.rules}, but this dawnbench knows versions 1 to {schema.RULES}"
    if result.rules == 1:
        if result.audit:
            yield "rules is 1, but the result has an audit"
        raise Unchecked(f"what the entry brought or left for later, as {ranking.BEFORE_THE_AUDIT}")
    if not (audit := result.audit):
        return
    for finding in judging.findings(result):
        yield f"{FAILS_THE_AUDIT}: {finding}"
    task = _task(result.task.name)
    if audit.control:
        ceiling = task.rules.audit.ceiling
        yield from _differs(
            "audit.control.ceiling", audit.control.ceiling, ceiling, "the task's is"
        )
    if audit.altered:
        margin = task.rules.audit.margin
        yield from _differs("audit.altered.margin", audit.altered.margin, margin, "the task's is")
    if lacking := set(audit.left_out) - set(rules.left_out(task)):
        yield f"audit.left_out has the {' and '.join(sorted(lacking))}, but the task has a hook"


def _audit(run: StoredRun) -> Faults:
    """Whether each check that was due was made, and its measurements follow from the evidence."""
    result, audit = run.result, run.result.audit
    if not (audit and result.inference):
        return
    stored_evidence = _read(Evidence, run.file(EVIDENCE))
    confirmation, twin_trips = figures.confirmation(result), stored_evidence.altered
    if figures.counting(result) is not None and not (confirmation and stored_evidence.confirmed):
        yield "audit.confirmations: the counting checkpoint was not confirmed"
    dataset, trips = _same_data(result), _round_trips(run)
    task, validation, give = dataset.task, dataset.validation, "the stored answers give"
    if sorted(trips.ids) != sorted(validation.ids):
        return  # which `_served` reports

    def quality(packed: list[Any] | None) -> float | None:
        if packed is None:
            return None
        if len(packed) != len(validation.ids):
            raise UserError(f"{EVIDENCE} does not hold an answer for each validation item")
        return _quality(dataset, evidence.unpacked(packed, validation), run.file(EVIDENCE))

    if audit.control:
        scored = quality(stored_evidence.control)
        yield from _differs("audit.control.quality", audit.control.quality, scored, give)
    _quality(dataset, _answers(trips), run.file(ROUND_TRIPS))  # it refuses what is no prediction
    if confirmation and (batched := stored_evidence.confirmed):
        name = "audit.confirmations[-1].quality"
        yield from _differs(name, confirmation.quality, quality(batched), give)
        served = evidence.served(task, validation, batched, trips)
        yield from _differs("audit.served", audit.served, served, give)
    if "altered items" in audit.left_out:
        return
    if not twin_trips or not twins.is_a_sample(twin_trips, trips):
        yield f"{EVIDENCE} does not hold a whole sample of altered items"
        return
    _quality(dataset, _answers(twin_trips), run.file(EVIDENCE))
    altered = evidence.altered(task, validation, trips, twin_trips)
    yield from _differs("audit.altered", audit.altered, altered, give)


def _answers(trips: RoundTrips) -> dict[str, Any]:
    return dict(zip(trips.ids, trips.predictions, strict=True))


def _read(kind: type[Model], path: Path) -> Model:
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        raise UserError(f"{path.name}: {explain(error)}") from None


def _round_trips(run: StoredRun) -> RoundTrips:
    trips = _read(RoundTrips, path := run.file(ROUND_TRIPS))
    columns = (trips.ids, trips.predictions, trips.nanoseconds, trips.first or trips.ids)
    if len({len(column) for column in columns}) > 1 or not (trips.first or trips.ids or [False])[0]:
        raise UserError(f"{path.name} is empty, or its lists do not fit together")
    return trips


def _latency(run: StoredRun) -> Faults:
    if not (inference := run.result.inference):
        return
    trips, give = _round_trips(run), "the stored round trips give"
    latency = figures.latency(trips.nanoseconds, trips.first or None)
    yield from _differs("inference.items", inference.items, len(trips.ids), give)
    for name, value in latency:
        claimed = getattr(inference.latency_ms, name, None)
        yield from _differs(f"inference.latency_ms.{name}", claimed, value, give)
    cost = figures.cost_per_10k(latency.mean, run.result.system.price)
    name = "inference.cost_usd_per_10k"
    yield from _differs(name, inference.cost_usd_per_10k, cost, "price and latency give")


@cache
def _dataset(name: str, smoke: bool) -> Dataset | None:
    task = _task(name)
    if smoke:
        return datasets.smoke(task)
    return datasets.obtain(task) if datasets.prepared(task) or not task.rules.downloads else None


def _same_data(result: Result) -> Dataset:
    dataset = _dataset(result.task.name, result.conditions.smoke)
    if not dataset:
        raise Unchecked(f"quality, for want of the data; run `dawnbench data {result.task.name}`")
    if dataset.fingerprint != result.task.data_fingerprint:
        raise Unchecked("quality, because the data here has another fingerprint")
    return dataset


def _quality(dataset: Dataset, given: Any, path: Path) -> float:
    aligned = dataset.task.align(given, dataset.validation, path)
    return dataset.task.quality(aligned, dataset.validation.truths)


def _scored(run: StoredRun) -> Faults:
    """The stored predictions are those of the counting checkpoint, or else of the last scored."""
    curve = run.result.training.curve if run.result.training else []
    if scored := [index for index, point in enumerate(curve) if point.quality is not None]:
        counting = figures.counting(run.result)
        index = scored[-1] if counting is None else counting
        given = read_json(path := run.file(PREDICTIONS))
        quality = _quality(_same_data(run.result), given, path)
        name = f"training.curve[{index}].quality"
        yield from _differs(name, curve[index].quality, quality, "the stored predictions give")


def _served(run: StoredRun) -> Faults:
    if not (inference := run.result.inference):
        return
    trips, dataset = _round_trips(run), _same_data(run.result)
    if sorted(trips.ids) != sorted(dataset.validation.ids):
        yield f"{ROUND_TRIPS} does not hold each validation item once"
        return
    position = {item: index for index, item in enumerate(dataset.validation.ids)}
    if trips.first != dataset.validation.first_of_passage([position[item] for item in trips.ids]):
        yield f"{ROUND_TRIPS} marks the wrong items as the first of their passages"
    quality = _quality(dataset, _answers(trips), run.file(ROUND_TRIPS))
    yield from _differs("inference.quality", inference.quality, quality, "the timed answers give")


def _set(found: stored.Stored) -> Faults:
    run_set, runs = found.run_set, [run.result for run in found.runs]
    assert run_set
    if misfit := figures.misfit(run_set, runs):
        yield f"runs: {misfit}"
    settled = ranking.judged(run_set, runs)
    if run_set.ranked is not None or any(result.rules > 1 for result in runs):
        yield from _differs("ranked", run_set.ranked, settled.ranked, "its runs make it")
    yield from _differs("status", run_set.status, settled.status, "its runs give")
    for name, value in settled.figures:
        claimed = getattr(run_set.figures, name)
        yield from _differs(f"figures.{name}", claimed, value, "its runs give")
