"""One board for each task and figure, with its rows in order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dawnbench.leaderboard.listings import Listing, Standing
from dawnbench.machine import instances
from dawnbench.render import wording

TIERS: dict[Standing, int] = {"ranked": 0, "provisional": 1, "unranked": 2, "self-reported": 2}


@dataclass(frozen=True)
class Metric:
    name: str
    """A field of `Figures`."""
    title: str
    format: Callable[[float], str]
    is_training: bool
    is_cost: bool

    def of(self, listing: Listing) -> float | None:
        value: float | None = getattr(listing.figures, self.name)
        return value


TIME = Metric("train_seconds", "Time to target", wording.duration, True, False)
COST = Metric("train_cost_usd", "Cost to target", wording.dollars, True, True)
METRICS = (
    TIME,
    COST,
    Metric("latency_ms", "Latency", wording.milliseconds, False, False),
    Metric("cost_usd_per_10k", "Cost of 10,000", wording.dollars, False, True),
)


@dataclass(frozen=True)
class Row:
    listing: Listing
    value: float
    standing: Standing
    """The listing's, unless this is a cost at the submitter's own price."""
    reasons: tuple[str, ...]
    rank: int | None = None


@dataclass(frozen=True)
class Board:
    task: str
    metric: Metric
    rows: list[Row]

    @property
    def comparable(self) -> list[Row]:
        return [row for row in self.rows if not row.listing.caveats]

    @property
    def leader(self) -> Row:
        return (self.comparable or self.rows)[0]


def by_task(listings: Sequence[Listing]) -> dict[str, list[Listing]]:
    tasks = defaultdict(list)
    for listing in listings:
        tasks[listing.result.task.name].append(listing)
    return dict(sorted(tasks.items()))


def of(listings: Sequence[Listing]) -> list[Board]:
    """The boards that have a row."""
    boards = (
        Board(task, metric, _rows(listed, metric))
        for task, listed in by_task(listings).items()
        for metric in METRICS
    )
    return [board for board in boards if board.rows]


def row_of(listing: Listing, metric: Metric) -> Row | None:
    value = metric.of(listing)
    if value is None:
        return None
    is_refereed_cost = metric.is_cost and listing.standing != "self-reported"
    if is_refereed_cost and (reason := instances.cost_unranked_because(listing.result.system)):
        return Row(listing, value, "unranked", (*listing.reasons, reason))
    return Row(listing, value, listing.standing, listing.reasons)


def _rows(listings: Sequence[Listing], metric: Metric) -> list[Row]:
    rows = [row for listing in listings if (row := row_of(listing, metric))]
    rows.sort(key=lambda r: (TIERS[r.standing], r.value, r.listing.result.started, r.listing.id))
    return [replace(r, rank=n) if r.standing == "ranked" else r for n, r in enumerate(rows, 1)]


def as_json(board: Board) -> dict[str, Any]:
    return {"task": board.task, "metric": board.metric.name, "rows": [*map(_as_json, board.rows)]}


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
        "results": [run.run.path for run in listing.members or [listing]],
    }
