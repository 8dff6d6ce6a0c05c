"""Results as one table for a spreadsheet. No I/O."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dawnbench.exchange import standing
from dawnbench.results import figures
from dawnbench.results.schema import Figures, Result
from dawnbench.system.console import printable

# Without it, Excel reads the file in the machine's legacy code page.
BYTE_ORDER_MARK = "\ufeff"


def files(rows: Sequence[dict[str, Any]]) -> dict[Path, str]:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return {Path("results.csv"): BYTE_ORDER_MARK + text.getvalue()}


def row(result: Result) -> dict[str, Any]:
    price, stated = result.system.price, result.self_reported
    stands = standing.of(result)
    values = {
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
    return {key: as_text(v) if isinstance(v, str) else v for key, v in values.items()}


def as_text(text: str) -> str:
    """One line, with an apostrophe before whatever a spreadsheet would take for a formula."""
    text = " ".join(printable(text).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
