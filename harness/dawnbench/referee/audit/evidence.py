"""Computing the audit's measurements from stored answers, for both `run` and `verify`."""

from collections.abc import Sequence
from typing import Any

from dawnbench.results.judging import SLOWER
from dawnbench.results.schema import Altered, Paired, RoundTrips
from dawnbench.tasks import Task, Validation


def packed(predictions: Sequence[Any], validation: Validation) -> list[Any]:
    """Sort predictions by item id, an order that is the same in any copy of the data."""
    by_id = dict(zip(validation.ids, predictions, strict=True))
    return [by_id[item] for item in sorted(by_id)]


def unpacked(stored: Sequence[Any], validation: Validation) -> dict[str, Any]:
    return dict(zip(sorted(validation.ids), stored, strict=True))


def served(task: Task, validation: Validation, batched: Sequence[Any], trips: RoundTrips) -> Paired:
    """Compare the answers in batches, as `packed` returned them, with those to single items."""
    return _paired(task, validation, unpacked(batched, validation), trips)


def altered(task: Task, validation: Validation, trips: RoundTrips, twins: RoundTrips) -> Altered:
    """Compare the answers and latencies of the sampled items with those of their altered twins."""
    answers = dict(zip(trips.ids, trips.predictions, strict=True))
    taken = dict(zip(trips.ids, trips.nanoseconds, strict=True))
    times = [(taken[item], ns) for item, ns in zip(twins.ids, twins.nanoseconds, strict=True)]
    return Altered(
        **dict(_paired(task, validation, answers, twins)),
        margin=task.rules.audit.margin,
        slower=sum(twin > SLOWER * original for original, twin in times),
        faster=sum(original > SLOWER * twin for original, twin in times),
    )


def _paired(
    task: Task, validation: Validation, earlier: dict[str, Any], later: RoundTrips
) -> Paired:
    truth_of = dict(zip(validation.ids, validation.truths, strict=True))
    score, after = task.quality, later.predictions
    before, truths = ([of[item] for item in later.ids] for of in (earlier, truth_of))
    unequal = [(a, b, t) for a, b, t in zip(before, after, truths, strict=True) if a != b]
    if task.rules.audit.alter:  # only such a task promises that one item alone has a score
        unequal = [(a, b, t) for a, b, t in unequal if score([a], [t]) != score([b], [t])]
    first, second = score(before, truths), score(after, truths)
    return Paired(items=len(truths), before=first, after=second, unequal=len(unequal))
