"""Results in other people's formats: DAWNBench's both ways, MLPerf's logs and CSV outwards."""

from dawnbench.exchange.exporting import export
from dawnbench.exchange.importing import import_tree
from dawnbench.exchange.report import Report

__all__ = ["Report", "export", "import_tree"]
