"""`resume=`: going on from a run's last checkpoint."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from dawnbench.config import entries

# Useless until its third epoch. The first run dies after its second.
COUNTING = """
def train(run):
    done = int((run.resume_from / "epoch").read_text()) if run.resume_from else 0
    data = run.start()
    run.log(elapsed=run.elapsed())
    for epoch in range(done + 1, 5):
        time.sleep(0.2)
        with run.checkpoint(epoch=epoch) as folder:
            (folder / "epoch").write_text(str(epoch))
            save(data, folder) if epoch >= 3 else save_useless(folder)
        if epoch == 2:
            {death}
"""
ENTRY_IS_KILLED = COUNTING.format(death="os.kill(os.getpid(), 9)")


def test_a_copied_run_resumes_with_its_clock_curve_and_seed(cli, run_entry, runtime, tmp_path):
    first = run_entry(ENTRY_IS_KILLED, runtime)
    assert f"resume=results/scripted/{first.json['run_id']}" in first.err
    moved = shutil.move(first.folder, tmp_path / "from another machine")
    done = run_entry(ENTRY_IS_KILLED, runtime, f"resume={moved}")

    before, curve = first.json["training"]["curve"], done.json["training"]["curve"]
    assert (done.status, [point["epoch"] for point in curve]) == (0, [1, 2, 3, 4])
    assert curve[:2] == before
    assert done.json["training"]["seconds_to_target"] >= before[1]["seconds"] + 0.2
    logged = json.loads((done.folder / "logs" / "log.jsonl").read_text())
    assert logged["elapsed"] >= before[1]["seconds"]
    assert done.json["entry"]["seed"] == first.json["entry"]["seed"]
    assert done.json["conditions"]["resumed_from"] == first.json["run_id"]
    assert "it was resumed" in done.json["unranked_because"]
    assert sorted(path.name for path in (done.folder / "checkpoints").iterdir()) == ["003", "004"]
    assert cli("verify", done.folder).status == 0


@pytest.mark.parametrize("watch", ["watch=false", "watch=true"])
def test_a_run_resumes_after_its_harness_was_killed(cli, make_entry, tmp_path, watch):
    entry = make_entry(COUNTING.format(death="time.sleep(1000)"))
    command = [
        sys.executable,
        "-m",
        "dawnbench",
        "run",
        entry,
        "runtime=local",
        "smoke_first=false",
    ]
    with subprocess.Popen(command, cwd=tmp_path) as harness:
        while not (saved := [p for p in tmp_path.glob("results/*/*/result.json") if _has(p, 2)]):
            assert harness.poll() is None
            time.sleep(0.05)
        harness.kill()
    result = cli("run", entry, "runtime=local", watch, f"resume={saved[0].parent}", "--json").json
    assert result["status"] == "reached"
    reached = [point["quality"] >= 0.97 for point in result["training"]["curve"][:3]]
    assert reached == [False, False, True]


def _has(path, checkpoints):
    return len(json.loads(path.read_text())["training"]["curve"]) == checkpoints


def test_common_code_makes_an_entry_resumable_only_if_it_uses_a_trainer(make_entry):
    for module, resumes in (("text", False), ("torch_trainer", True)):
        assert entries.find(str(make_entry(f"from _common import {module}"))).resumes == resumes


def test_what_cannot_be_resumed_is_refused_with_the_reason(run_entry, tmp_path):
    resume = f"resume={run_entry(ENTRY_IS_KILLED, 'runtime=local').folder}"
    assert "never reads `run.resume_from`" in run_entry("", "runtime=local", resume).err
    assert (
        "Raise time_limit"
        in run_entry(ENTRY_IS_KILLED, resume, "runtime=local", "time_limit=0.1").err
    )
    hanging = "def train(run): run.resume_from, time.sleep(1000)"
    failed = run_entry(hanging, "runtime=local", resume, "limits.setup_seconds=3")
    assert "limits.setup_seconds=3" in failed.json["error"]
    assert "no result.json" in run_entry(ENTRY_IS_KILLED, f"resume={tmp_path}").err
