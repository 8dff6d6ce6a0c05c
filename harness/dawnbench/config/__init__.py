"""The harness's settings, command-line overrides, and an entry's source and config."""
