"""Altered items: a secret sample gets twins, which are asked for among the timed items."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dawnbench.results.schema import RoundTrips
from dawnbench.tasks import Task, Validation

SHARE, FEWEST = 0.2, 500


class Request(NamedTuple):
    position: int
    """In the validation split."""
    batch: Any
    """Of one item."""
    is_twin: bool = False


def sample(validation: Validation, order: Sequence[int]) -> set[int]:
    """A twin's passage is new to the entry, so its original must be the first of its own."""
    firsts = validation.first_of_passage(order) or [True] * len(order)
    fit = [position for position, first in zip(order, firsts, strict=True) if first]
    return set(random.Random().sample(fit, _size(len(fit), len(order))))


def is_a_sample(twins: RoundTrips, originals: RoundTrips) -> bool:
    """Whether stored twins are as many as `sample` draws, each of another item."""
    items = len(originals.ids)
    size = _size(sum(originals.first) if originals.first else items, items)
    columns = (twins.ids, twins.predictions, twins.nanoseconds, {*twins.ids} & {*originals.ids})
    return all(len(column) == size for column in columns)


def _size(fit: int, items: int) -> int:
    return min(fit, max(FEWEST, round(SHARE * items)))


def mixed_in(task: Task, originals: list[Request], chosen: set[int]) -> list[Request]:
    """The originals in their order, and each twin at a random place, before or after its own."""
    requests, draw = list(originals), np.random.default_rng()
    for original in originals:
        if original.position in chosen:
            assert task.rules.audit.alter
            twin = Request(
                original.position, task.rules.audit.alter(task, original.batch, draw), True
            )
            requests.insert(draw.integers(len(requests) + 1), twin)
    return requests
