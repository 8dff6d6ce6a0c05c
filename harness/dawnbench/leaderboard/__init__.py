"""The leaderboard, from result files alone: collect -> listings -> boards -> terminal or site."""

import json
from pathlib import Path

from dawnbench.leaderboard import boards, collect, listings, pages, publish, terminal
from dawnbench.system import console


def leaderboard(folders: list[Path], site: Path | None, as_json: bool) -> int:
    """Show the boards and return the exit status, which is 2 if a file had to be left out."""
    stored = collect.collect(folders)
    for problem in stored.problems:
        console.say(f"left out: {problem}", "red")
    listed = listings.of(stored)
    all_boards = boards.of(listed)
    if site:
        publish.publish(pages.render(listed, all_boards), site)
    if as_json:
        print(json.dumps([boards.as_json(board) for board in all_boards], indent=2))
    else:
        terminal.show(all_boards)
    if not all_boards:
        console.say("No result has a figure yet; smoke runs are left out. Try `dawnbench run`.")
    if site:
        console.say(f"The site is at {site / 'index.html'}")
    return 2 if stored.problems else 0
