"""Sweeps through a real Slurm, and the options that go to it."""

import json
import signal
import subprocess
import sys

import pytest

from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import Overrides
from dawnbench.run.launchers import slurm
from dawnbench.system import UserError
from run import cluster

LOCAL = ["runtime=local", "smoke_first=false"]


@pytest.fixture(scope="module")
def daemons():
    if not cluster.can_start():
        pytest.skip("needs root and Debian's slurm-wlm")
    with cluster.slurm() as conf:
        yield conf


@pytest.fixture
def on_cluster(daemons, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(daemons))


def queued(field):
    command = ["squeue", "--noheader", "--array", f"--format={field}"]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.container
@pytest.mark.usefixtures("on_cluster")
def test_a_sweep_gives_the_same_results_plainly_and_through_slurm(cli, tmp_path):
    sweep = ["run", "-m", "digits-mlp", "entry.hidden=2,128,-1", "entry.epochs=8", "seed=1", *LOCAL]
    plain = cli(*sweep, "output=plain")
    jobs = cli(*sweep, "output=as jobs", "--slurm", "slurm.cpus_per_task=1")
    assert plain.status == jobs.status == 1, jobs.err

    def outcomes(output):
        stored = (json.loads(p.read_text()) for p in tmp_path.glob(f"{output}/*/*/result.json"))
        return {
            r["entry"]["config"]["hidden"]: (
                r["status"],
                r["entry"],
                r["task"],
                [(point["epoch"], point["quality"]) for point in r["training"]["curve"]],
            )
            for r in stored
        }

    assert outcomes("as jobs") == outcomes("plain")
    statuses = {hidden: outcome[0] for hidden, outcome in outcomes("as jobs").items()}
    assert statuses == {2: "missed", 128: "reached", -1: "failed"}
    assert len(list(tmp_path.glob("as jobs/studies/*/slurm/*.out"))) == 3
    assert "Runs to make: 1," in cli(*sweep, "output=as jobs", "--plan").err


@pytest.mark.container
@pytest.mark.usefixtures("on_cluster")
def test_jobs_take_the_node_in_turn_and_ctrl_c_cancels_them(make_entry, tmp_path):
    entry = make_entry(f"def train(run): Path({str(tmp_path)!r}, 'began').touch(); time.sleep(600)")
    command = [sys.executable, "-m", "dawnbench", "run", "--slurm", entry, "runs=2", *LOCAL]
    with subprocess.Popen(command, cwd=tmp_path) as study:
        try:
            cluster.wait_for((tmp_path / "began").exists, "the first job")
            assert sorted(queued("%T")) == ["PENDING", "RUNNING"]
        finally:
            study.send_signal(signal.SIGINT)
    assert study.returncode == 130
    cluster.wait_for(lambda: not queued("%i"), "the jobs to end")
    assert (tmp_path / "results/studies/scripted-sweep/index.html").exists()


@pytest.mark.container
@pytest.mark.usefixtures("on_cluster")
def test_a_job_that_dies_without_a_word_fails_only_its_point(make_entry, tmp_path, monkeypatch):
    from dawnbench.studies import command, definition

    monkeypatch.setattr(slurm, "SECONDS_FOR_FILES", 1)
    killer = "def train(run): os.kill(os.getppid(), 9) if run.config.dies else take(run)"
    entry = make_entry(killer, config="task: digits\ndies: false\n")
    overrides = ["entry.dies=true,false", f"output={tmp_path}", *LOCAL]
    assert command.run_study(definition.of_sweep(str(entry)), overrides, True, False, False) == 1
    dead, alive = json.loads((tmp_path / "studies/scripted-sweep/study.json").read_text())["points"]
    assert "ended without a result" in dead["runs"][0]["error"]
    assert alive["runs"][0]["status"] == "reached"


@pytest.mark.container
@pytest.mark.usefixtures("on_cluster")
def test_a_run_goes_on_past_the_signal_before_the_time_limit(cli, make_entry):
    code = """
    import signal
    def train(run):
        for process in (os.getppid(), os.getpid()):
            os.kill(process, signal.SIGUSR2)
        take(run)
    """
    entry = make_entry(code)
    done = cli("run", "--slurm", entry, *LOCAL, "--json")
    assert done.json["points"][0]["runs"][0]["status"] == "reached"


@pytest.mark.container
@pytest.mark.usefixtures("on_cluster")
@pytest.mark.parametrize(
    ("override", "reason"), [("slurm.partition=absent", "invalid partition"), ("gpus=2", "gres")]
)
def test_what_slurm_refuses_is_told_in_its_words(cli, override, reason):
    done = cli("run", "--slurm", "digits-mlp", override, *LOCAL)
    assert done.status == 2
    assert "Slurm refused" in done.err and reason in done.err.lower()


def test_a_job_has_a_whole_node_unless_it_asks_for_cores():
    assert slurm.options(["slurm.mem=8G"]) == {"exclusive": True, "mem": "8G"}
    assert slurm.options(["slurm.cpus-per-task=4"]) == {"cpus_per_task": "4"}


@pytest.mark.parametrize(
    "override", ["slurm.mem", "slurm.comment=a\nrm x", "slurm.nodes=2", "slurm.chdir=/"]
)
def test_options_that_would_break_the_job_are_refused(override):
    with pytest.raises(UserError, match=r"slurm\."):
        slurm.options([override])


@pytest.mark.parametrize(
    ("overrides", "count"),
    [([], 0), (["gpus=4"], 4), (["device=cuda"], 1), (["gpus=2", "device=cpu"], 0)],
)
def test_a_job_asks_for_the_gpus_of_its_point(overrides, count):
    assert slurm.gpus_for(harness_settings(Overrides(overrides))) == count
