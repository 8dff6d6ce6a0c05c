import json

import pytest

from dawnbench import leaderboard
from dawnbench.system import paths


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty results/ in the working folder of a project with no submitted results."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "ENTRIES", tmp_path / "entries")
    (tmp_path / "results").mkdir()
    return tmp_path / "results"


@pytest.fixture
def board(root, capsys):
    """Some fields of each row of a board, from the JSON."""

    def rows(*fields, metric="train_seconds", folders=()):
        assert leaderboard.leaderboard(list(folders), None, as_json=True) == 0
        found = [b for b in json.loads(capsys.readouterr().out) if b["metric"] == metric]
        return [tuple(row[field] for field in fields) for b in found for row in b["rows"]]

    return rows


@pytest.fixture
def build(root, tmp_path):
    def site(*folders):
        assert leaderboard.leaderboard(list(folders), tmp_path / "site", as_json=True) == 0
        return tmp_path / "site"

    return site
