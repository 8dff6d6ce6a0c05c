"""The commands that take an entry to the leaderboard, from `new` to `submit` and `reproduce`."""
