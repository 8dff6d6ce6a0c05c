"""Errors, paths, files, the cache and the console, which every other package uses."""

from dawnbench.system.errors import EntryError, UserError, attempting, explain, unknown, validated

__all__ = ["EntryError", "UserError", "attempting", "explain", "unknown", "validated"]
