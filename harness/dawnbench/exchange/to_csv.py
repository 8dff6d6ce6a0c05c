"""A result as one row of results.csv."""

from typing import Any

from dawnbench.exchange import standing
from dawnbench.results import Figures, Result, figures


def row(result: Result) -> dict[str, Any]:
    price, stated = result.system.price, result.self_reported
    stands = standing.of(result)
    return {
        "task": result.task.name,
        "entry": result.entry.name,
        "run_id": result.run_id,
        "set_id": result.set_id,
        "started": result.started.isoformat(),
        "status": result.status,
        "ranked": stands["ranked"],
        "self_reported": stated is not None,
        **(Figures() if result.conditions.smoke else figures.of_run(result)).model_dump(),
        "setup_seconds": result.training.setup_seconds if result.training else None,
        "metric": result.task.metric,
        "target": result.task.target,
        "inference_quality": result.inference.quality if result.inference else None,
        "framework": result.entry.framework,
        "hardware": result.hardware,
        "usd_per_hour": price.usd_per_hour if price else None,
        "seed": result.entry.seed,
        "author": stated.author if stated else None,
        "unranked_because": "; ".join(stands["unranked_because"]),
        "standing": stands["standing"],
        "notes": "; ".join(stands["notes"]),
    }
