"""`dawnbench run`, through the real command."""

import getpass
import json
import socket
from pathlib import Path

import jsonschema
import pytest

PROJECT = Path(__file__).resolve().parents[2]

THREE_CHECKPOINTS = """
def train(run):
    run.start()
    with run.checkpoint(epoch=0.5) as folder:
        save_useless(folder)
    run.log(loss=np.float32(0.5), samples=10, diverged=float("nan"))
    take(run, 1)
    take(run, 2)
    take(run, 3)
"""


def test_the_default_entry_reaches_97_percent_without_docker_or_a_network(cli, offline):
    done = cli("run", "--json")
    result = done.json
    assert (done.status, result["status"], result["entry"]["name"]) == (0, "reached", "digits-mlp")
    assert result["inference"]["quality"] >= 0.97
    assert result["inference"]["items"] == 360
    assert result["task"]["official_data"]
    assert result["unranked_because"] == ["it ran outside a container"]
    assert "Docker cannot be used: no engine answers" in done.err
    assert done.err.index("it ran outside a container") < done.err.index("Training")
    jsonschema.validate(result, json.loads((PROJECT / "docs/result.schema.json").read_text()))
    words = set(done.out.replace('"', " ").replace("/", " ").split())
    assert not words & {getpass.getuser(), socket.gethostname()}
    assert str(done.cwd) not in done.out


@pytest.mark.container
def test_a_single_run_of_the_default_entry_in_docker_is_provisional(cli):
    result = (done := cli("run", "--json")).json
    assert (result["status"], result["standing"]) == ("reached", "provisional")
    assert done.err.count("ranked          provisional") == 2
    assert result["entry"]["image_id"].startswith("sha256:")
    assert result["entry"]["packages"]["numpy"] == "2.4.6"


def test_another_entry_never_leaves_a_container_by_default(cli, make_entry, tmp_path):
    marker = tmp_path / "ran"
    done = cli("run", make_entry(f"Path({str(marker)!r}).touch()", name="digits-mlp"))
    assert done.status == 2
    assert "runtime=local" in done.err
    assert not marker.exists()


def test_the_first_checkpoint_at_the_target_counts_and_is_kept(run_entry, cli, runtime):
    done = run_entry(THREE_CHECKPOINTS, runtime, "price_per_hour=36")
    training, inference = done.json["training"], done.json["inference"]
    assert [point["epoch"] for point in training["curve"]] == [0.5, 1, 2, 3]
    counted = training["curve"][1]["seconds"] + training["added_seconds"]
    assert training["seconds_to_target"] == counted
    assert training["cost_usd"] == pytest.approx(training["seconds_to_target"] / 100)
    assert inference["cost_usd_per_10k"] == pytest.approx(inference["latency_ms"]["mean"] / 10)
    assert sorted(path.name for path in (done.folder / "checkpoints").iterdir()) == ["002", "004"]
    logged = json.loads((done.folder / "logs" / "log.jsonl").read_text())
    assert (logged["loss"], logged["samples"], logged["diverged"]) == (0.5, 10, None)
    scored = cli("score", "digits", done.folder / "predictions.json", "--json")
    assert scored.json["quality"] == training["curve"][1]["quality"]
    assert done.json["system"]["usage"]["peak_memory_bytes"] > 10 * 2**20


def test_set_up_is_off_the_clock_and_reported(run_entry):
    code = "def train(run):\n    time.sleep(1)\n    take(run)"
    training = run_entry(code, "runtime=local").json["training"]
    assert training["setup_seconds"] >= 1
    assert training["curve"][0]["seconds"] <= training["wall_seconds"]
    assert training["cost_usd"] is None


def test_every_reason_for_not_ranking_is_told_before_the_run(run_entry):
    overrides = ("seed=7", "target=0.5", "watch=true", "limits.setup_seconds=9999")
    done = run_entry("", "runtime=local", "instance=g5.xlarge", *overrides)
    reasons = done.json["unranked_because"]
    for word in ("container", "target", "seed", "watched", "setup_seconds", "A10G"):
        (reason,) = (reason for reason in reasons if word in reason)
        assert reason in done.err.partition("Training")[0]
    assert done.json["entry"]["seed"] == 7
    assert done.json["system"]["price"]["usd_per_hour"] == 1.006


def test_a_smoke_run_uses_the_smoke_block_and_ends_well_even_if_it_misses(run_entry):
    code = """
def train(run):
    run.start()
    with run.checkpoint(epoch=run.config.epochs) as folder:
        save_useless(folder)
"""
    done = run_entry(
        code, "runtime=local", "smoke=true", config="task: digits\nepochs: 9\nsmoke: {epochs: 2}"
    )
    assert (done.status, done.json["status"], done.json["ranked"]) == (0, "missed", False)
    assert done.json["training"]["curve"][0]["epoch"] == 2
    assert done.json["inference"]["items"] == 64


def test_a_broken_load_is_found_before_the_real_training(cli, make_entry):
    code = """
def train(run):
    take(run)
    time.sleep(1000)

def load(saved):
    return saved.no_such_thing
"""
    done = cli("run", make_entry(code), "runtime=local", "--json")
    assert (done.status, done.json["training"]["setup_seconds"]) == (1, None)
    assert "no_such_thing" in done.json["error"]
    assert "smoke pass" in done.json["error"]


def test_an_entry_that_only_suits_the_real_data_passes_the_smoke_pass(cli, make_entry):
    code = "def train(run):\n    np.load(run.start() / 'labels.npy').reshape(1437)\n    take(run)"
    done = cli("run", make_entry(code), "runtime=local", "--json")
    assert done.json["status"] == "reached"
    assert "`load` is untried" in done.err


def test_a_run_is_scored_again_with_a_mended_load_and_no_training(run_entry):
    config = "task: digits\nwidth: 1"
    broken = run_entry("def load(saved): 1 / 0", "runtime=local", "entry.width=5", config=config)
    assert f"checkpoint=results/scripted/{broken.json['run_id']}" in broken.err
    again = run_entry(
        "def train(run): 1 / 0", "runtime=local", f"checkpoint={broken.folder}", config=config
    )
    assert (again.status, again.json["entry"]["config"]["width"]) == (0, 5)
    seconds = broken.json["training"]["curve"][0]["seconds"]
    training = again.json["training"]
    assert training["seconds_to_target"] == seconds + training["added_seconds"]
    assert again.json["conditions"]["rescored_from"] == broken.json["run_id"]
    assert (broken.folder / "checkpoints" / "001" / "seen.npz").exists()


def test_scoring_again_keeps_the_whole_curve_and_a_home_path_private(run_entry):
    config, private = "task: digits\nlog: x", f"entry.log={Path.home()}/log"
    first = run_entry(THREE_CHECKPOINTS, "runtime=local", private, config=config)
    again = run_entry("", "runtime=local", f"checkpoint={first.folder}", config=config)
    assert again.json["training"]["curve"] == first.json["training"]["curve"]
    assert again.json["entry"]["config"]["log"] == "~/log"
    lower = run_entry("", "runtime=local", f"checkpoint={first.folder}", "target=0", config=config)
    assert (lower.status, lower.out) == (2, "")
    assert "Checkpoint 1 would count now, but was not kept" in lower.err


def test_a_watched_run_stops_at_the_target(run_entry, runtime):
    done = run_entry(THREE_CHECKPOINTS + "    time.sleep(1000)", runtime, "watch=true")
    assert (done.status, done.json["ranked"]) == (0, False)
    assert (
        done.json["training"]["seconds_to_target"] == done.json["training"]["curve"][1]["seconds"]
    )


def test_a_watched_run_stops_when_scoring_fails(run_entry):
    code = "def train(run): take(run); time.sleep(1000)\ndef load(saved): 1 / 0"
    assert "ZeroDivisionError" in run_entry(code, "runtime=local", "watch=true").json["error"]


def test_breakpoint_works_in_a_debug_run(cli, make_entry):
    entry = make_entry("def train(run):\n    secret = 6 * 7\n    breakpoint()\n    take(run)")
    done = cli("run", entry, "debug=true", "--json", stdin="p secret + 1000\ncontinue\n")
    assert "(Pdb) 1042" in done.err
    assert done.json["status"] == "reached"


def test_a_set_ties_its_runs_together_and_drops_the_extremes(run_entry):
    done = run_entry("", "runtime=local", "runs=3")
    home = done.cwd / "results" / "scripted"
    runs = [json.loads((home / r["run_id"] / "result.json").read_text()) for r in done.json["runs"]]
    assert (done.status, done.json["status"]) == (0, "valid")
    assert len({run["entry"]["seed"] for run in runs}) == 3
    assert {run["set_id"] for run in runs} == {done.json["set_id"]}
    median = sorted(run["training"]["seconds_to_target"] for run in runs)[1]
    assert done.json["figures"]["train_seconds"] == median


def test_an_entry_with_only_load_is_served_without_training(run_entry):
    done = run_entry(
        "def load(saved): return lambda items: [3] * len(items)", "runtime=local", base=""
    )
    assert (done.status, done.json["status"], done.json["training"]) == (1, "missed", None)
    assert 0 < done.json["inference"]["quality"] < 0.2


def test_a_run_that_asks_for_a_gpu_and_has_none_is_refused(cli):
    done = cli("run", "device=cuda")
    assert done.status == 2
    assert "asks for a GPU" in done.err


def test_paths_may_hold_spaces_and_accents(cli, make_entry, tmp_path, runtime):
    output = tmp_path / "mes résultats (2), l'un"
    done = cli("run", make_entry(name="mon entrée"), runtime, f"output={output}")
    assert done.status == 0, done.err
    assert len(list(output.glob("mon entrée/*/result.json"))) == 1


def test_list_and_doctor_describe_a_machine_without_docker(cli):
    listing = cli("list", "--json").json
    assert {"name": "digits-mlp", "task": "digits", "framework": "plain"} in listing["entries"]
    assert {task["name"]: task["target"] for task in listing["tasks"]}["squad"] == 0.75
    (docker,) = (
        finding for finding in cli("doctor", "--json").json if finding["check"] == "Docker"
    )
    assert docker["level"] == "warning"
    assert "systemctl start docker" in docker["message"]
