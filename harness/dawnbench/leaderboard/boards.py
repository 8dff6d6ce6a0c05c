"""One board for each task and figure, with its rows in order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dawnbench.leaderboard.listings import Listing, Standing
from dawnbench.machine import instances
from dawnbench.results.figures import LABELS

TIERS: dict[Standing, int] = {"ranked": 0, "provisional": 1, "unranked": 2, "self-reported": 2}


@dataclass(frozen=True)
class Row:
    listing: Listing
    value: float
    standing: Standing  # a cost at the submitter's own price is unranked, whatever the listing is
    reasons: tuple[str, ...]
    rank: int | None = None


@dataclass(frozen=True)
class Board:
    task: str
    figure: str  # a field of `Figures`
    rows: list[Row]

    @property
    def is_training(self) -> bool:
        return self.figure.startswith("train_")

    @property
    def comparable(self) -> list[Row]:
        return [row for row in self.rows if not row.listing.caveats]

    @property
    def leader(self) -> Row:
        return (self.comparable or self.rows)[0]


def of(listings: Sequence[Listing]) -> list[Board]:
    """Boards without a row are left out."""
    return [
        Board(task, figure, rows)
        for task, listed in by_task(listings).items()
        for figure in LABELS
        if (rows := _rows(listed, figure))
    ]


def by_task(listings: Sequence[Listing]) -> dict[str, list[Listing]]:
    tasks = defaultdict(list)
    for listing in listings:
        tasks[listing.result.task.name].append(listing)
    return dict(sorted(tasks.items()))


def row_of(listing: Listing, figure: str) -> Row | None:
    if (value := getattr(listing.figures, figure)) is None:
        return None
    is_refereed_cost = LABELS[figure].unit == "$" and listing.standing != "self-reported"
    if is_refereed_cost and (reason := instances.cost_unranked_because(listing.result.system)):
        return Row(listing, value, "unranked", (*listing.reasons, reason))
    return Row(listing, value, listing.standing, listing.reasons)


def _rows(listings: Sequence[Listing], figure: str) -> list[Row]:
    rows = [row for listing in listings if (row := row_of(listing, figure))]
    rows.sort(key=lambda r: (TIERS[r.standing], r.value, r.listing.result.started, r.listing.id))
    return [replace(r, rank=n) if r.standing == "ranked" else r for n, r in enumerate(rows, 1)]


def as_json(board: Board) -> dict[str, Any]:
    return {"task": board.task, "metric": board.figure, "rows": [*map(_as_json, board.rows)]}


def _as_json(row: Row) -> dict[str, Any]:
    listing, result = row.listing, row.listing.result
    return {
        "name": result.entry.name,
        "value": row.value,
        "rank": row.rank,
        "standing": row.standing,
        "unranked_because": row.reasons,
        "caveats": listing.caveats,
        "notes": listing.notes,
        "target": result.task.target,
        "latency_ms": listing.figures.latency_ms,
        "hardware": listing.hardware,
        "framework": result.entry.framework,
        "author": result.self_reported.author if result.self_reported else None,
        "overrides": result.entry.overrides,
        "date": result.started.date().isoformat(),
        "id": listing.id,
        "results": [run.path for run in listing.members or [listing]],
    }
