"""What an audited set records, and what `verify` makes of a changed record."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from dawnbench.config import entries
from dawnbench.machine import claims, description
from dawnbench.referee import inference, serving
from dawnbench.referee.audit import confirmation
from dawnbench.results import schema, store
from dawnbench.run import execution, planning, summary
from dawnbench.run.draft import draft_result
from dawnbench.submissions import verify
from dawnbench.system import paths
from dawnbench.tasks import datasets
from submissions.test_submissions import edit, problems

LOCAL = ("runtime=local", "smoke_first=false")


@pytest.fixture(scope="module")
def honest_set(tmp_path_factory, home):
    folder = tmp_path_factory.mktemp("set")
    with (
        pytest.MonkeyPatch.context() as patch,
        claims.held(claims.Claim(cores=description.own_cores())),
    ):
        patch.setenv("DAWNBENCH_HOME", str(home))
        command = [sys.executable, "-m", "dawnbench", "run", *LOCAL, "runs=4"]
        subprocess.run(command, cwd=folder, check=True)
    return folder / "results" / "digits-mlp"


@pytest.fixture
def copied(honest_set, tmp_path):
    """The set.json and the runs' folders."""
    folder = shutil.copytree(honest_set, tmp_path / "copy")
    return next(folder.glob("set-*/set.json")), sorted(folder.glob("2*"))


def test_a_set_has_one_control_run_and_each_run_has_every_other_check(copied):
    listing, runs = copied
    audits = [store.read(schema.Result, run / "result.json").audit for run in runs]
    assert len({audit.control.seed for audit in audits}) == 1
    assert 0.3 < audits[0].control.quality < 0.9
    for audit in audits:
        assert audit.confirmations[-1].warmed_on == "the control run"
        assert (audit.served.items, audit.altered.items) == (360, 360)
    verdicts = verify.verify(listing.parent.parent)
    assert [(verdict.problems, verdict.unchecked) for verdict in verdicts] == [([], [])] * 5


def test_sharing_the_machine_is_shown_on_the_board_and_in_exports(copied, cli, tmp_path):
    assert "it shared" in cli("leaderboard", "copy", "--site", "site").out
    assert "it shared" in (tmp_path / "site" / "index.html").read_text()
    cli("export", "copy", "--format", "csv", "--to", "out")
    assert (tmp_path / "out" / "results.csv").read_text().count("it shared") == 4


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("training.added_seconds", 9.0, None),
        ("audit.confirmations", [], "was not confirmed"),
        ("audit.confirmations.0.quality", 0.999, "audit.confirmations[-1].quality"),
        ("audit.served", None, None),
        ("audit.altered.slower", 9999, "audit.altered is"),
        ("audit.altered.margin", 0.5, None),
        ("audit.control.quality", 0.01, None),
        ("audit.control.ceiling", 0.99, None),
        ("audit.left_out", ["control run"], None),
        ("conditions.limits", {}, None),
        ("standing", "provisional", None),
        ("rules", 1, None),
        ("rules", 3, None),
        ("system.price", {"usd_per_hour": 0}, "which is no price"),
        ("system.price", {"usd_per_hour": 1, "as_of": "2999-01-01"}, "after the run"),
    ],
)
def test_an_edited_audit_fails_and_is_named(copied, key, value, named):
    edit(copied[1][0] / "result.json", key, value)
    assert (named or key) in problems(copied[1][0])


@pytest.mark.parametrize("key", ["confirmed", "altered.ids", "altered.nanoseconds", "control"])
def test_evidence_that_was_cut_short_fails_and_is_named(copied, key):
    edit(copied[1][0] / "audit.json", key, ["0"] if key.endswith("ids") else [1])
    assert "audit.json does not hold" in problems(copied[1][0])


def test_a_set_without_one_of_its_runs_does_not_verify(copied):
    listing, runs = copied
    edit(listing, "runs", json.loads(listing.read_text())["runs"][:3])
    shutil.rmtree(runs[3])
    assert "was one of 4 runs" in problems(listing)


def test_a_set_whose_runs_had_different_data_does_not_verify(copied):
    edit(copied[1][3] / "result.json", "task.data_fingerprint", "other")
    assert "its runs differ in data" in problems(copied[0])


def test_a_set_keeps_its_data_when_other_data_is_supplied_meanwhile(
    make_entry, write_squad, empty_home, cli, tmp_path, monkeypatch
):
    cli("data", "squad", "--from", write_squad())
    other = write_squad(3, "other")
    monkeypatch.setattr(summary, "close", lambda _: cli("data", "squad", "--from", other))
    entry = make_entry("def load(_): return lambda x: ['red'] * len(x)", "task: squad", base="")
    made = planning.make(entries.find(str(entry)), [*LOCAL, "runs=3", f"output={tmp_path}/out"])
    assert [result.inference.items for result in execution.execute(made).results] == [8, 8, 8]
    assert len(datasets.obtain(made.task).validation.ids) == 12


def test_a_limit_raised_in_the_settings_file_unranks(tmp_path, monkeypatch):
    conf = shutil.copytree(paths.CONF, tmp_path / "conf")
    settings = conf / "config.yaml"
    settings.write_text(settings.read_text().replace("load_seconds: 600", "load_seconds: 601"))
    monkeypatch.setattr(paths, "CONF", conf)
    draft = draft_result(planning.make(entries.find("digits-mlp"), [*LOCAL, f"output={tmp_path}"]))
    assert draft.conditions.limits["load_seconds"] == 601
    assert draft.conditions.raised_limits == ["load_seconds"]


def test_a_checkpoint_that_leans_on_an_earlier_one_gives_way_to_the_next(run_entry, cli):
    code = """
def train(run):
    data = run.start()
    with run.checkpoint(epoch=1) as folder:
        save(data, folder)
        (folder / "shy").touch()
    with run.checkpoint(epoch=2) as folder:
        save_useless(folder)
        (folder / "leans").touch()
    take(run, 3)

def load(saved):
    global kept
    if (saved.folder / "leans").exists():
        return kept
    kept = nearest(saved.folder)
    return (lambda images: [0] * len(images)) if (saved.folder / "shy").exists() else kept
"""
    done = run_entry(code, "runtime=local")
    qualities = [point["quality"] >= 0.97 for point in done.json["training"]["curve"]]
    made = [(c["index"], c["quality"] >= 0.97) for c in done.json["audit"]["confirmations"]]
    assert (qualities, made) == ([False, True, True], [(1, False), (2, True)])
    assert cli("verify", done.folder).status == 0


@pytest.mark.parametrize(("first", "second"), [("true", "false"), ("false", "true")])
def test_a_curve_that_fell_back_can_be_scored_again_with_or_without_the_audit(
    run_entry, first, second
):
    code = """
def train(run):
    for epoch, mark in enumerate("+--++"):
        with run.start() and run.checkpoint(epoch=epoch) as folder:
            save(run.start(), folder) if mark == "+" else save_useless(folder)
"""
    before = run_entry(code, "runtime=local", f"audit={first}")
    again = run_entry(code, "runtime=local", f"audit={second}", f"checkpoint={before.folder}")
    training = again.json["training"]
    assert (again.status, training["seconds_to_target"]) == (0, training["curve"][0]["seconds"])


def test_an_entry_that_can_load_only_once_is_confirmed_without_a_warm_up(run_entry):
    code = "loads = iter([nearest])\ndef load(saved): return next(loads)(saved.folder)"
    done = run_entry(code, "runtime=local")
    assert (done.status, done.json["audit"]["confirmations"][0]["warmed_on"]) == (0, "nothing")


def test_the_first_batch_of_each_size_is_answered_before_the_time_is_taken(run_entry):
    code = """
def load(saved):
    predict = nearest(saved.folder)
    return lambda images: print(len(images), flush=True) or predict(images)
"""
    done = run_entry(code, "runtime=local")
    sizes = (done.folder / "logs" / "confirmation.log").read_text().split()
    assert len(sizes) >= 3 and set(sizes) == {"360"}
    assert done.json["audit"]["confirmations"][0]["warmed_on"] == "made-up data"


def test_the_first_batch_is_decoded_before_a_checkpoint_is_loaded(
    make_entry, tmp_path, monkeypatch
):
    events, load = [], serving.Server.load

    def noting(server, checkpoint):
        present = server.present
        server.present = lambda batch: events.append("decoded") or present(batch)
        events.append("loaded")
        return load(server, checkpoint)

    monkeypatch.setattr(serving.Server, "load", noting)
    monkeypatch.setattr(inference, "measure", lambda *_: None)
    execution.execute(
        planning.make(entries.find(str(make_entry())), [*LOCAL, f"output={tmp_path}"])
    )
    assert events[-2:] == ["decoded", "loaded"]


def test_a_run_whose_warm_up_hides_nothing_is_not_trained_again(make_entry, tmp_path, monkeypatch):
    monkeypatch.setattr(confirmation, "CHEAP_SECONDS", 0)
    monkeypatch.setattr(confirmation, "HIDDEN_SHARE", 1e6)
    made = planning.make(entries.find(str(make_entry())), [*LOCAL, f"output={tmp_path}"])
    (result,) = execution.execute(made).results
    assert result.audit.confirmations[0].warmed_on == "itself"
    assert not list(tmp_path.rglob("warm-up-*"))


@pytest.mark.parametrize(
    "code",
    [
        "def train(run): 1 / 0",
        "def train(run): take(run), 1 / 0",
        "def train(run): take(run), take(run, 2)\nleft = iter([1, 0])\n"
        "def load(saved): return 1 / next(left) and nearest(saved.folder)",
    ],
)
def test_a_control_run_that_breaks_at_any_point_is_a_finding(cli, make_entry, code):
    entry = make_entry(code)
    done = cli("control", entry, *LOCAL)
    assert done.status == 1
    assert "ZeroDivisionError" in done.err
    assert "anew on real data" in cli("control", entry, *LOCAL, "smoke=true").err


@pytest.mark.parametrize("override", ["smoke=true", "watch=true", "audit=false"])
def test_a_run_that_cannot_rank_anyway_pays_for_no_audit(run_entry, override):
    done = run_entry("", "runtime=local", override)
    assert (done.json["audit"], len(done.json["unranked_because"])) == (None, 2)
    logs = {path.stem for path in (done.folder / "logs").glob("*.log")}
    assert logs == {"training", "scoring", "inference"}


def test_results_from_before_the_audit_verify_export_and_say_so(cli, tmp_path):
    old = paths.ENTRIES / "digits-mlp" / "results" / "set-20270101-041656-47a029"
    verified = cli("verify", old)
    assert verified.status == 0 and "made before the audit" in verified.out
    (row,) = cli("leaderboard", old, "--json").json[0]["rows"]
    assert (row["standing"], row["unranked_because"]) == (
        "unranked",
        ["it was made before the audit"],
    )
    assert cli("export", old, "--format", "csv", "--to", "out").status == 0
    with (tmp_path / "out" / "results.csv").open() as table:
        exported, *_ = csv.DictReader(table)
    assert float(exported["train_seconds"]) == pytest.approx(0.040658, abs=1e-6)
    assert exported["unranked_because"] == "it was made before the audit"
