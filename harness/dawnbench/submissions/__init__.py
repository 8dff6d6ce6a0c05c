"""An entry on its way to the leaderboard: new, check, submit, verify, reproduce, compare."""
