"""Runs notice one another."""

import os
import sys

import pytest

from dawnbench.machine import claims, description
from dawnbench.machine.claims import Claim
from dawnbench.runtimes import docker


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
        assert "other run" in (folder / "result.json").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux binds a process to cores")
def test_an_entry_keeps_to_the_cores_that_the_harness_is_bound_to(run_entry, runtime):
    code = "def train(run): print(sorted(os.sched_getaffinity(0))); take(run)"
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(before)})
    try:
        done = run_entry(code, runtime)
    finally:
        os.sched_setaffinity(0, before)
    assert (done.folder / "logs" / "training.log").read_text() == f"[{max(before)}]\n"
    assert done.json["system"]["cores"] == 1


@pytest.mark.parametrize(
    ("own", "controller", "expected", "warns"),
    [
        ({0, 1, 2}, True, None, False),
        ({0, 1, 2}, False, None, False),
        ({0, 2}, True, "0,2", False),
        ({0, 2}, False, None, True),
    ],
)
def test_an_engine_is_asked_for_cores_only_under_a_binding(
    monkeypatch, capsys, own, controller, expected, warns
):
    monkeypatch.setattr(description, "all_cores", lambda: {0, 1, 2})
    monkeypatch.setattr(description, "own_cores", lambda: own)
    assert docker.cpuset({"CPUSet": controller}) == expected
    assert ("cpuset" in capsys.readouterr().err) == warns
