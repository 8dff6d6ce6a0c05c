"""The models of study.json, which holds all that a study's report shows."""

from typing import Literal

from pydantic import Field

from dawnbench.results.metrics import FRACTION, Direction, Metric, Target
from dawnbench.results.schema import CurvePoint, Record


def label(name: str, detail: str) -> str:
    return f"{name} ({detail})" if detail else name


class RunRecord(Record):
    status: Literal["reached", "missed", "failed", "unfinished"]
    folder: str | None = None  # relative to output=
    seed: int | None = None
    error: str | None = None
    hardware: str | None = None
    shared: str | None = None  # the cores or GPUs that other processes used at the same time
    figures: dict[str, float | None] = Field({})  # null is a miss; an unknown figure is left out
    curve: list[CurvePoint] = Field([])


class Spread(Record):
    """One figure over the finished seeds. `least` and `most` ignore the seeds that missed."""

    median: float | None  # a miss counts as the largest value, so this is null if half missed
    least: float | None
    most: float | None
    misses: int


class PointRecord(Record):
    name: str
    tuned: str  # such as "optimizer.lr=0.1"; points with one name differ only in this
    entry: str
    overrides: list[str]
    metric: str
    direction: Direction = "higher"
    unit: str = FRACTION
    target: float
    parts: list[str]  # the names of the points that this one combines
    runs: list[RunRecord]
    figures: dict[str, Spread]
    chosen: bool = False  # this is the fastest point with its name, so the charts show it
    speed_up: float | None = None
    product_of_parts: float | None = None

    @property
    def goal(self) -> Target:
        return Target(Metric(self.metric, self.direction, self.unit), self.target)

    @property
    def label(self) -> str:
        return label(self.name, self.tuned)

    def median(self, figure: str) -> float | None:
        return self.figures[figure].median if figure in self.figures else None


class StudyRecord(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    name: str
    title: str
    smoke: bool
    thresholds: list[float]
    levelling: list[str] = Field([])  # command-line overrides of keys in which the points differ
    points: list[PointRecord]
