"""Runs notice one another."""

import os
import sys

import pytest

from dawnbench.machine import claims
from dawnbench.machine.claims import Claim


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "FOLDER", tmp_path / "claims")
    return claims.FOLDER


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (Claim(cores={0, 1, 2}), "2 cores with 1 other run"),
        (Claim(cores={2}, gpus={"a"}), "1 GPU with 1 other run"),
        (Claim(cores={2, 3}, gpus={"b"}), None),
    ],
)
def test_both_runs_learn_what_they_shared_even_if_one_has_ended(other, words):
    with claims.held(Claim(cores={0, 1}, gpus={"a"})) as first:
        with claims.held(other) as second:
            assert second.in_words() == words
        with claims.held(Claim(cores={9})):  # must not tidy the second's claim away
            pass
    assert first.in_words() == words


def test_runs_in_turn_share_nothing_and_leave_no_pile(folder):
    for _ in range(3):
        with claims.held(Claim(cores={0})) as neighbours:
            pass
        assert neighbours.in_words() is None
    assert len(list(folder.iterdir())) == 1


def test_other_files_in_the_folder_are_passed_over(folder):
    folder.mkdir()
    with claims.held(Claim(cores={0})) as neighbours:
        (folder / "text.json").write_text("{")
        (folder / "folder.json").mkdir()
        os.mkfifo(folder / "pipe.json")
    assert neighbours.in_words() is None


def test_two_plain_runs_with_different_caches_both_say_that_they_shared(make_entry, cli, tmp_path):
    inner = [sys.executable, "-m", "dawnbench", "run", "smoke=true", "runtime=local"]
    inner.append(f"output={tmp_path / 'inner'}")
    own = {"DAWNBENCH_HOME": str(tmp_path / "other"), "PYTHONPATH": os.pathsep.join(sys.path)}
    code = f"""
    def train(run):
        import subprocess
        subprocess.run({inner!r}, env=os.environ | {own!r}, check=True)
        take(run)
    """
    outer = cli("run", make_entry(code), "runtime=local", "smoke_first=false", "--json")
    assert "warning: this run shared" in outer.err
    for folder in (outer.folder, next(tmp_path.glob("inner/*/*"))):
        assert "other run" in (folder / "shared.txt").read_text()
