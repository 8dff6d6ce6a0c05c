"""The result files: their schema, the figures that follow from them, and their ranking."""
