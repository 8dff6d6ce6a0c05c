"""`dawnbench study` and `dawnbench run -m`, with real runs."""

import json
import shutil
import sys

import pytest
import yaml

from dawnbench.system import paths

LOCAL = ["runtime=local", "smoke_first=false"]
STAGED = """
def train(run):
    data = run.start()
    assert run.config.good_from, "planted fault"
    for epoch in (1, 2, 3):
        run.log(samples=100 * epoch)
        with run.checkpoint(epoch=epoch) as folder:
            save(data, folder) if epoch >= run.config.good_from else save_useless(folder)
"""
STUDY = """
entry: scripted
overrides: seed=5 price_per_hour=3600
thresholds: [0.01]
points:
  broken: entry.good_from=0
  late: entry.good_from=2
  never: entry.good_from=9
"""


def test_a_study_survives_a_fault_shows_a_miss_and_repeats_only_what_it_must(
    cli, make_entry, tmp_path
):
    make_entry(STAGED, "task: digits\ngood_from: 1\n")
    (tmp_path / "mine.yaml").write_text(STUDY)
    first = cli("study", "mine.yaml", *LOCAL, "--json")
    assert first.status == 1
    assert first.err.index("Runs to make: 3,") < first.err.index("Training")
    broken, late, never = (point["runs"][0] for point in first.json["points"])
    assert [run["status"] for run in (broken, late, never)] == ["failed", "reached", "missed"]

    stored = tmp_path / "results" / late["folder"] / "result.json"
    result = json.loads(stored.read_text())
    seconds = [point["seconds"] for point in result["training"]["curve"]]
    figures = late["figures"]
    assert (figures["epochs_to_target"], figures["samples_to_target"]) == (2, 200)
    assert [figures["seconds_to_0.01"], figures["seconds_to_target"]] == seconds[:2]
    assert figures["cost_usd"] == pytest.approx(seconds[1])
    assert 300 / seconds[2] < figures["samples_per_second"] < 300 / seconds[1]
    assert never["figures"]["seconds_to_target"] is never["figures"]["cost_usd"] is None
    report = tmp_path / "results/studies/mine"
    assert "broken failed" in (report / "index.html").read_text()
    assert len((report / "study.csv").read_text().splitlines()) == 4

    sweep = ["run", "-m", "scripted", "entry.good_from=2,9", "seed=5", "price_per_hour=3600"]
    again = cli(*sweep, *LOCAL)
    assert again.status == 0 and "Runs to make: 0." in again.err
    assert "| good_from=9 | 1 missed  | miss " in again.out

    result["task"]["data_fingerprint"] = "other data"
    stored.write_text(json.dumps(result))
    shutil.rmtree(tmp_path / "results" / never["folder"])
    assert "Runs to make: 2," in cli(*sweep, *LOCAL, "--plan").err


def test_a_point_that_the_machine_cannot_run_does_not_end_the_sweep(cli):
    done = cli("run", "-m", "digits-mlp", "device=cuda,cpu", "smoke=true", *LOCAL, "--json")
    without, with_ = (point["runs"][0] for point in done.json["points"])
    assert done.status == 2 and "GPU" in without["error"]
    assert with_["status"] in ("reached", "missed")


def test_an_override_that_makes_the_points_alike_is_warned_of(cli, tmp_path):
    text = "entry: digits-mlp\noverrides: seed=1\npoints: {plain: '', wide: entry.hidden=512}"
    (tmp_path / "mine.yaml").write_text(text)
    done = cli("study", "mine.yaml", "entry.hidden=8", "seed=2", "smoke=true", *LOCAL)
    for told in (done.err, done.out):
        assert "entry.hidden=8 has replaced" in told and "seed=2 has replaced" not in told


def test_ctrl_c_ends_the_study_and_still_reports(cli, make_entry):
    entry = make_entry("def train(run): os.kill(os.getppid(), 2); time.sleep(600)")
    done = cli("run", "-m", entry, "runs=2", *LOCAL, "--json")
    assert done.status == 130 and "Run 2 of 2" not in done.err
    assert [run["status"] for run in done.json["points"][0]["runs"]] == ["unfinished"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study batch_size", "Did you mean 'batch-size'?"),
        ("run -m slurm.partition=gpu", "needs --slurm"),
        ("run -m hydra/launcher=submitit_slurm", "use --slurm"),
    ],
)
def test_a_wrong_command_says_what_to_type(cli, arguments, message):
    done = cli(*arguments.split())
    assert done.status == 2 and message in done.err


@pytest.mark.frameworks
def test_a_shipped_study_passes_as_a_smoke_run(cli):
    """With one optimiser for all, its five points are one run."""
    one = ["optimizer=muon", "entry.optimizer.lr=0.02", f"runtime.python={sys.executable}"]
    done = cli("study", "optimizer", "smoke=true", *one, *LOCAL)
    assert done.status == 0, done.err
    assert "Runs to make: 1," in done.err and "its figures mean nothing" in done.out


@pytest.mark.parametrize(
    ("given", "thresholds"), [("", [2.2, 2.1, 2.04]), ("thresholds: [3, 40]", [40, 3])]
)
def test_thresholds_of_a_loss_lie_above_its_target_easiest_first(
    cli, make_entry, tmp_path, monkeypatch, given, thresholds
):
    digits = yaml.safe_load((paths.CONF / "task/digits.yaml").read_text())
    loss = digits | {"direction": "lower", "unit": "nats", "target": 2}
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/loss.yaml").write_text(yaml.safe_dump(loss))
    monkeypatch.setenv("DAWNBENCH_TASKS", str(tmp_path / "tasks"))
    make_entry(config="task: loss\n")
    (tmp_path / "mine.yaml").write_text(f"entry: scripted\n{given}")
    study = cli("study", "mine.yaml", "--plan", "--json").json
    assert study["thresholds"] == thresholds
    assert (study["points"][0]["direction"], study["points"][0]["unit"]) == ("lower", "nats")
