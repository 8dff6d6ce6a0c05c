"""Profiles of training: the `profiler=` plug-in of a run, and `dawnbench profile`."""
