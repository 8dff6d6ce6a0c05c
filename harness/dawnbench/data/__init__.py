"""Downloading files, and reading the archives and formats that data sets come in."""
