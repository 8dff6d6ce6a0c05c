"""The result files: their schema, the figures that follow from them, and their ranking."""

from dawnbench.results.schema import Figures, Result, RunSet

__all__ = ["Figures", "Result", "RunSet"]
