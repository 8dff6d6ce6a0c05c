"""A run's standing, reasons and notes, which every export format includes."""

from typing import Any

from dawnbench.machine import instances
from dawnbench.results import Result, notes, ranking


def of(result: Result) -> dict[str, Any]:
    standing, own_price = ranking.standing(result), None
    if result.system.price and not result.self_reported:
        own_price = instances.cost_unranked_because(result.system)
    return {
        "ranked": standing == "provisional",
        "standing": standing,
        "unranked_because": ranking.reasons(result),
        "notes": [*notes.of([result]), *filter(None, [own_price])],
    }
