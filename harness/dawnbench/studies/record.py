"""study.json: all that a study's report shows."""

from typing import Literal

from pydantic import Field

from dawnbench.results import schema
from dawnbench.results.schema import Record


class Run(Record):
    status: Literal["reached", "missed", "failed", "unfinished"]
    folder: str | None = None
    """From output= on."""
    seed: int | None = None
    error: str | None = None
    hardware: str | None = None
    shared: str | None = None
    """What it shared with other runs or processes."""
    figures: dict[str, float | None] = Field(default_factory=dict)
    """Null is a miss. A figure that is unknown is left out."""
    curve: list[schema.CurvePoint] = Field(default_factory=list)


class Spread(Record):
    """One figure over the seeds that have finished."""

    median: float | None
    """A miss counts as the largest, so this is null once half the seeds have missed."""
    least: float | None
    most: float | None
    """Of the seeds that did not miss."""
    misses: int


class Point(Record):
    name: str
    tuned: str
    """The values that tell apart the points of one name."""
    entry: str
    overrides: list[str]
    metric: str
    target: float
    parts: list[str]
    """The names of the points that it combines."""
    runs: list[Run]
    figures: dict[str, Spread]
    chosen: bool = False
    """It is the fastest of its name, and stands for them all."""
    speed_up: float | None = None
    """The first name's time to target (or latency, where nothing trains), over this one's."""
    product_of_parts: float | None = None
    """The speed-up that it would have if those of its parts multiplied."""


class Study(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    name: str
    title: str
    smoke: bool
    thresholds: list[float]
    levelling: list[str] = Field(default_factory=list)
    """The command line's overrides of keys in which the points were to differ."""
    points: list[Point]
