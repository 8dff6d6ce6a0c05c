"""Data sets and assets: downloading them, taking them from the user, and the cache."""
