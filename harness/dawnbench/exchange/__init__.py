"""Importing DAWNBench submissions, and exporting results as those, as MLPerf logs or as CSV."""
