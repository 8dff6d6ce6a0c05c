"""What the four figures are called, in the terminal, in comparisons and on the leaderboard."""

from typing import Literal, NamedTuple


class Label(NamedTuple):
    title: str
    unit: Literal["s", "$", "ms"]


LABELS = {
    "train_seconds": Label("time to target", "s"),
    "train_cost_usd": Label("cost to target", "$"),
    "latency_ms": Label("latency", "ms"),
    "cost_usd_per_10k": Label("cost of 10,000", "$"),
}
"""Keyed by the fields of `schema.Figures`."""
