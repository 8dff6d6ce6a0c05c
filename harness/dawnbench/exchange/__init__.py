"""Importing DAWNBench submissions, and exporting results as those, as MLPerf logs or as CSV."""

from dawnbench.exchange.exporting import export
from dawnbench.exchange.importing import import_tree
from dawnbench.exchange.report import Report

__all__ = ["Report", "export", "import_tree"]
