"""A twin is a slightly altered validation item. Twins are mixed in among the timed items."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dawnbench.results.schema import RoundTrips
from dawnbench.tasks import Task, Validation

SHARE, FEWEST = 0.2, 500


class Request(NamedTuple):
    position: int  # the item's index in the validation split
    batch: Any
    is_twin: bool = False


def sample(validation: Validation, order: Sequence[int]) -> set[int]:
    """Draw the items that get a twin.

    On SQuAD, a twin's passage is new to the entry. To be fair, only the first question of a passage
    is drawn, because the original passage is then new too.
    """
    firsts = validation.first_of_passage(order) or [True] * len(order)
    fit = [position for position, first in zip(order, firsts, strict=True) if first]
    return set(random.Random().sample(fit, _size(len(fit), len(order))))


def is_a_sample(twins: RoundTrips, originals: RoundTrips) -> bool:
    """Whether the stored twins are as many as `sample` draws, and all of different items."""
    items = len(originals.ids)
    size = _size(sum(originals.first) if originals.first else items, items)
    columns = (twins.ids, twins.predictions, twins.nanoseconds, {*twins.ids} & {*originals.ids})
    return all(len(column) == size for column in columns)


def _size(fit: int, items: int) -> int:
    return min(fit, max(FEWEST, round(SHARE * items)))


def mixed_in(task: Task, originals: list[Request], chosen: set[int]) -> list[Request]:
    """Keep the originals in their order, and insert each twin at a random place."""
    requests, draw = list(originals), np.random.default_rng()
    for position, batch, _ in originals:
        if position in chosen:
            assert task.rules.audit.alter
            twin = task.rules.audit.alter(task, batch, draw)
            requests.insert(draw.integers(len(requests) + 1), Request(position, twin, True))
    return requests
