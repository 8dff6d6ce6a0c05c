"""The checks of `verify` that read a run's stored answers or the task's data."""

from functools import cache
from typing import Any

from dawnbench.referee.audit import evidence, twins
from dawnbench.results import figures
from dawnbench.results.schema import EVIDENCE, PREDICTIONS, ROUND_TRIPS, Audit, Evidence, RoundTrips
from dawnbench.submissions.claims import Problems, Unchecked, differs, expect, find_task
from dawnbench.submissions.stored import StoredRun
from dawnbench.system import UserError, validated
from dawnbench.system.files import read_json
from dawnbench.tasks import datasets


@cache
def cached_data(name: str, smoke: bool) -> datasets.Dataset | None:
    """The task's data, or None if it would have to be downloaded."""
    task = find_task(name)
    if smoke:
        return datasets.smoke(task)
    return datasets.obtain(task) if datasets.prepared(task) or not task.rules.downloads else None


def official_data(run: StoredRun) -> Problems:
    claimed, known = run.result.task, find_task(run.result.task.name).rules.fingerprint
    if not claimed.official_data or claimed.data_fingerprint == known:
        return
    here = cached_data(claimed.name, False)
    if not (official := here.fingerprint if here and here.official else known):
        raise Unchecked(f"that the data was official, for want of {claimed.name}'s archives")
    if claimed.data_fingerprint != official:
        yield "task.official_data is True, but task.data_fingerprint is not the official one"


def predictions(run: StoredRun) -> Problems:
    """The stored predictions are those of the counting checkpoint, or else of the last scored."""
    curve = run.result.training.curve if run.result.training else []
    if scored := [index for index, point in enumerate(curve) if point.quality is not None]:
        index = scored[-1] if (counting := figures.counting(run.result)) is None else counting
        quality = _quality(run, read_json(run.file(PREDICTIONS)), PREDICTIONS)
        name = f"training.curve[{index}].quality"
        yield from differs(name, curve[index].quality, quality, "the stored predictions give")


def inference(run: StoredRun) -> Problems:
    """Recompute latency, cost and quality from the timed answers, and then the audit."""
    result, give = run.result, "the stored round trips give"
    if not (claimed := result.inference):
        return
    trips = validated(RoundTrips, read_json(run.file(ROUND_TRIPS)), f"{ROUND_TRIPS}:")
    columns = (trips.ids, trips.predictions, trips.nanoseconds, trips.first or trips.ids)
    if len(set(map(len, columns))) > 1 or not (trips.first or trips.ids or [False])[0]:
        raise UserError(f"{ROUND_TRIPS} is empty, or its lists do not fit together")
    latency = figures.latency(trips.nanoseconds, trips.first or None)
    yield from expect(result, give, {"inference.items": len(trips.ids)})
    for key, value in latency:
        recorded = getattr(claimed.latency_ms, key, None)
        yield from differs(f"inference.latency_ms.{key}", recorded, value, give)
    cost = figures.cost_per_10k(latency.mean, result.system.price)
    yield from expect(result, "price and latency give", {"inference.cost_usd_per_10k": cost})

    stored = read_json(run.file(EVIDENCE)) if result.audit else {}
    answers = validated(Evidence, stored, f"{EVIDENCE}:")
    confirmed = figures.confirmation(result) and answers.confirmed
    if result.audit and figures.counting(result) is not None and not confirmed:
        yield "audit.confirmations: the counting checkpoint was not confirmed"

    validation = _same_data(run).validation
    if sorted(trips.ids) != sorted(validation.ids):
        raise UserError(f"{ROUND_TRIPS} does not hold each validation item once")
    position = {item: index for index, item in enumerate(validation.ids)}
    if trips.first != validation.first_of_passage([position[item] for item in trips.ids]):
        yield f"{ROUND_TRIPS} marks the wrong items as the first of their passages"
    quality = _quality(run, dict(zip(trips.ids, trips.predictions, strict=True)), ROUND_TRIPS)
    yield from expect(result, "the timed answers give", {"inference.quality": quality})
    if result.audit:
        yield from _audit(run, result.audit, trips, answers)


def _audit(run: StoredRun, audit: Audit, trips: RoundTrips, answers: Evidence) -> Problems:
    """Whether the audit's measurements follow from the answers in audit.json."""
    result, dataset = run.result, _same_data(run)
    task, validation, give = dataset.task, dataset.validation, "the stored answers give"

    def quality(packed: list[Any]) -> float:
        if len(packed) != len(validation.ids):
            raise UserError(f"{EVIDENCE} does not hold an answer for each validation item")
        return _quality(run, evidence.unpacked(packed, validation), EVIDENCE)

    if audit.control:
        scored = None if answers.control is None else quality(answers.control)
        yield from expect(result, give, {"audit.control.quality": scored})
    if (confirmation := figures.confirmation(result)) and answers.confirmed:
        name = "audit.confirmations[-1].quality"
        yield from differs(name, confirmation.quality, quality(answers.confirmed), give)
        served = evidence.served(task, validation, answers.confirmed, trips)
        yield from expect(result, give, {"audit.served": served})
    if "altered items" in audit.left_out:
        return
    if not (altered := answers.altered) or not twins.is_a_sample(altered, trips):
        raise UserError(f"{EVIDENCE} does not hold a whole sample of altered items")
    # This raises a clear error if an answer has the wrong form. `evidence.altered` does not check.
    _quality(run, dict(zip(altered.ids, altered.predictions, strict=True)), EVIDENCE)
    paired = evidence.altered(task, validation, trips, altered)
    yield from expect(result, give, {"audit.altered": paired})


def _same_data(run: StoredRun) -> datasets.Dataset:
    task = run.result.task
    if not (dataset := cached_data(task.name, run.result.conditions.smoke)):
        raise Unchecked(f"quality, for want of the data; run `dawnbench data {task.name}`")
    if dataset.fingerprint != task.data_fingerprint:
        raise Unchecked("quality, because the data here has another fingerprint")
    return dataset


def _quality(run: StoredRun, answers: Any, file: str) -> float:
    dataset = _same_data(run)
    aligned = dataset.task.align(answers, dataset.validation, run.file(file))
    return dataset.task.quality(aligned, dataset.validation.truths)
