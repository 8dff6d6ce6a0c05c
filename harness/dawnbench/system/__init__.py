"""Errors, paths, files, the cache and the console, which every other package uses."""
