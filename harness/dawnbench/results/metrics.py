"""Metrics and targets. Every comparison of two qualities goes through this module."""

from dataclasses import dataclass
from typing import Literal

Direction = Literal["higher", "lower"]
FRACTION = "fraction"


@dataclass(frozen=True)
class Metric:
    """For example `Metric("top1")`, or `Metric("loss", "lower", "nats")`."""

    name: str
    direction: Direction = "higher"
    unit: str = FRACTION

    def merit(self, quality: float) -> float:
        """The quality, signed so that more is better. Use it to sort or subtract qualities."""
        return quality if self.direction == "higher" else -quality

    def meets(self, quality: float | None, target: float) -> bool:
        """Whether a quality is as good as the target. None, for "not scored", never is."""
        return quality is not None and self.merit(quality) >= self.merit(target)

    def allows(self, value: float) -> bool:
        return 0 <= value <= 1 if self.unit == FRACTION else abs(value) <= 1e12


@dataclass(frozen=True)
class Target:
    metric: Metric
    value: float

    def is_met(self, quality: float | None) -> bool:
        return self.metric.meets(quality, self.value)

    def __str__(self) -> str:
        sign = ">=" if self.metric.direction == "higher" else "<="
        unit = "" if self.metric.unit == FRACTION else f" {self.metric.unit}"
        return f"{self.metric.name} {sign} {self.value:g}{unit}"
