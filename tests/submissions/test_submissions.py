"""From `new` through `check` and `submit` to `verify`, `reproduce` and `compare`."""

import json
import shutil
import subprocess
import sys

import pytest

from dawnbench.config import entries
from dawnbench.runtimes import local
from dawnbench.submissions import compare, pinning, stored, verify
from dawnbench.system import paths

PRICED = ("runtime=local", "instance=m8a.large")
PYTHON = f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'.encode()
CONFIG = "task: digits\nwidth: 1\n"


def edit(path, key, value):
    content = json.loads(path.read_text())
    *parents, last = (int(part) if part.isdigit() else part for part in key.split("."))
    inner = content
    for parent in parents:
        inner = inner[parent]
    inner[last] = value
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("task", ["digits", "cifar10", "squad"])
def test_a_new_entry_passes_check_at_once(cli, tmp_path, task, runtime):
    assert cli("new", "./mine", "--task", task).status == 0
    done = cli("check", "./mine", runtime)
    assert (done.status, done.out.splitlines()[-1]) == (0, "mine passes"), done.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.container
@pytest.mark.parametrize("framework", ["pytorch", "tensorflow"])
@pytest.mark.parametrize("task", ["cifar10", "squad"])
def test_a_new_entry_passes_check_in_each_framework(cli, task, framework):
    cli("new", "./mine", "--task", task, "--framework", framework)
    done = cli("check", "./mine", "--json")
    assert (done.status, done.json["problems"], done.json["unchecked"]) == (0, [], [])


@pytest.mark.container
@pytest.mark.parametrize("name", entries.reference_names())
def test_each_reference_entry_passes_check(cli, name):
    done = cli("check", name)
    assert done.status == 0, done.out


def test_new_overwrites_nothing_and_refuses_a_bad_name(cli, make_entry):
    before = ((folder := make_entry()) / "entry.py").read_text()
    assert "exists" in cli("new", folder).err
    assert (folder / "entry.py").read_text() == before
    assert "lower-case" in cli("new", "./My $Entry").err


def test_check_lists_every_problem_at_once_with_file_and_remedy(cli, make_entry):
    folder = make_entry("def load(saved) oops", config="task: cifar")
    (folder / "README.md").unlink()
    (folder / "requirements.txt").write_text("\ufeffsix==1.16.0  # fine\r\ntqdm>=4\r\n")
    (folder / "Dockerfile").write_text("FROM python:latest\n")
    (folder / "results" / "run").mkdir(parents=True)
    (folder / "results" / "run" / "result.json").write_text("{}")
    (folder / "results" / "run" / "model.pt").touch()
    done = cli("check", folder, "runtime=local", "--json")
    assert done.status == 1
    assert [problem["file"].partition(":")[0] for problem in done.json["problems"]] == [
        "README.md",
        "requirements.txt",
        "Dockerfile",
        "config.yaml",
        "entry.py",
        "results/run/result.json",
        "results/run/model.pt",
    ]
    assert done.json["problems"][1]["file"] == "requirements.txt:2"
    assert "cifar10" in done.json["problems"][3]["problem"]
    assert all(problem["remedy"] for problem in done.json["problems"])


def test_check_fails_an_entry_whose_smoke_run_fails(cli, make_entry):
    done = cli("check", make_entry("def load(saved): 1 / 0"), "runtime=local")
    assert done.status == 1
    assert "ZeroDivisionError" in done.out


@pytest.mark.container
def test_check_asks_for_the_pins_of_indirect_requirements(cli, make_entry):
    ((folder := make_entry()) / "requirements.txt").write_text("python-dateutil==2.9.0.post0\n")
    (problem,) = cli("check", folder, "--json").json["problems"]
    assert problem["remedy"].startswith("Pin them with these lines:\n    six==")


@pytest.mark.parametrize(
    ("line", "pinned"),
    [
        ("a[b]==1.0 ; python_version > '3' \\\n  --hash=sha256:00", True),
        (f"a @ git+https://example.org/a@{'0' * 40}", True),
        ("a @ git+https://example.org/a@main", False),
        ("a==1.*", False),
        ("-r https://example.org/other.txt", False),
        (f"-e git+https://example.org/a.git@{'0' * 40}#egg=a", True),
        ("--extra-index-url https://example.org/simple", True),
        ("./vendored", True),
        ("a", False),
    ],
)
def test_only_one_exact_version_is_a_pin(line, pinned):
    assert (not list(pinning.loose_requirements({"requirements.txt": line.encode()}))) == pinned


def test_check_and_reproduce_never_leave_a_container_by_default(cli):
    run = cli("run", "digits-mlp", "smoke=true", "--json")
    for done in (cli("check", "digits-mlp"), cli("reproduce", run.folder)):
        assert done.status == 2
        assert "runtime=local" in done.out + done.err


@pytest.fixture(scope="module")
def honest_run(tmp_path_factory, home):
    folder = tmp_path_factory.mktemp("honest")
    command = [sys.executable, "-m", "dawnbench", "run", *PRICED, "entry.epochs=12"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAWNBENCH_HOME", str(home))
        subprocess.run([*command, "target=0.95"], cwd=folder, check=True)
    return next(folder.glob("results/*/*"))


@pytest.fixture
def copied(honest_run, tmp_path):
    return shutil.copytree(honest_run, tmp_path / "copy")


def problems(folder):
    return "\n".join(problem for verdict in verify.verify(folder) for problem in verdict.problems)


def test_an_untouched_result_verifies_however_it_was_saved(copied, cli):
    path = copied / "result.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    done = cli("verify", copied, "--json")
    assert (done.status, done.json[0]["problems"]) == (0, [])
    assert all(what.startswith("the costs") for what in done.json[0]["unchecked"])


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("training.seconds_to_target", 0.0001, None),
        ("training.cost_usd", 0.0, None),
        ("training.wall_seconds", 0.0, None),
        ("inference.quality", 0.999, None),
        ("inference.quality", 97, None),
        ("inference.meets_target", False, None),
        ("inference.items", 10, None),
        ("inference.latency_ms.mean", 0.0001, None),
        ("inference.latency_ms.p99", 0.0001, None),
        ("inference.cost_usd_per_10k", 0.0, None),
        ("status", "missed", None),
        ("ranked", True, "ranked is True, but it ran outside a container"),
        ("conditions.isolated", True, None),
        ("entry.config.hidden", 1, None),
        ("entry.source_hash", "0", None),
        ("entry.overrides", ["runtime=local"], None),
        ("task.data_fingerprint", "0", None),
        ("system.instance", "p5.48xlarge", "8 x H100"),
        ("system.price.usd_per_hour", 0.01, None),
        ("entry.overrides", ["entry.++hydra.job.env_copy=[X]"], "Hydra itself"),
        ("task.own_target", False, "task.target is 0.95"),
        ("task.target", 0.97, "task.own_target is True"),
        ("schema", 2, "schema 2"),
    ],
)
def test_an_edited_figure_fails_and_is_named(copied, key, value, named):
    edit(copied / "result.json", key, value)
    assert (named or key) in problems(copied)


def test_an_edited_quality_of_the_counting_checkpoint_fails(copied):
    (confirmed,) = json.loads((copied / "result.json").read_text())["audit"]["confirmations"]
    edit(copied / "result.json", f"training.curve.{confirmed['index']}.quality", 0.999)
    assert f"training.curve[{confirmed['index']}].quality is 0.999" in problems(copied)


def test_a_curve_edited_to_meet_the_target_from_its_start_fails(copied):
    curve = json.loads((copied / "result.json").read_text())["training"]["curve"]
    for index in range(len(curve)):
        edit(copied / "result.json", f"training.curve.{index}.quality", 0.999)
    assert "training.curve[0].quality is 0.999" in problems(copied)


def test_an_older_result_that_hides_its_own_target_fails(copied):
    result = json.loads((copied / "result.json").read_text()) | {"unranked_because": ["x"]}
    del result["task"]["own_target"]
    (copied / "result.json").write_text(json.dumps(result))
    assert "task.target is 0.95" in problems(copied)


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("source/entry.py", "entry.source_hash"),
        ("pins/plain.txt", "entry.pins_hash"),
        ("predictions.json", "predictions.json"),
        ("inference.json", "inference.json"),
    ],
)
def test_an_edited_file_fails_and_is_named(copied, cli, file, named):
    with (copied / file).open("a") as opened:
        opened.write("# edited")
    done = cli("verify", copied)
    assert done.status == 1
    assert named in done.out


def test_without_the_data_quality_is_said_to_be_unchecked(cli, run_entry, write_squad, empty_home):
    cli("data", "squad", "--from", write_squad())
    code = "def load(saved): return lambda items: ['red'] * len(items)"
    run = run_entry(code, "runtime=local", config="task: squad", base="")
    assert cli("verify", run.folder, "--json").json[0]["unchecked"] == []
    shutil.rmtree(empty_home)
    done = cli("verify", run.folder)
    assert done.status == 0
    assert "not checked: quality" in done.out


def test_a_submitted_set_verifies_and_an_edited_one_does_not(cli, run_entry, tmp_path):
    run_set = run_entry("", *PRICED, "runs=3").json
    member = tmp_path / "results" / "scripted" / run_set["runs"][1]["run_id"]
    assert len(cli("submit", member, "--entry", "./scripted", "--json").json) == 4
    submitted = tmp_path / "scripted" / "results"
    assert sorted(path.name for path in (submitted / member.name).iterdir()) == [
        "audit.json.gz",
        "inference.json.gz",
        "predictions.json.gz",
        "result.json",
        "snapshot.zip",
    ]
    assert cli("check", "./scripted", "runtime=local").status == 0
    edit(submitted / member.name / "result.json", "inference.items", 1)
    assert "inference.items" in problems(submitted / run_set["set_id"])
    edit(submitted / run_set["set_id"] / "set.json", "runs.0.seed", run_set["runs"][1]["seed"])
    assert "one seed twice" in problems(submitted)
    edit(submitted / run_set["set_id"] / "set.json", "figures.train_seconds", 0.0)
    assert "figures.train_seconds" in problems(submitted)
    shutil.rmtree(submitted / member.name)
    assert member.name in problems(submitted)


def test_check_refuses_what_submit_would_have(cli, make_entry, honest_run, tmp_path):
    cli("submit", honest_run, "--entry", folder := make_entry(name="digits-mlp"))
    assert "has changed since" in cli("check", folder, "runtime=local").out
    (folder / "results" / "model.pt").touch()
    found = cli("check", folder.rename(tmp_path / "other"), "runtime=local", "--json").json
    assert [problem["problem"] for problem in found["problems"]] == [
        "it is a run of 'digits-mlp', not of 'other'",
        "it is not for publishing",
    ]


def test_a_run_with_a_loader_is_submitted_and_checked_as_unchanged(cli, run_entry):
    here = ("runtime=local", f"runtime.python={sys.executable}")
    config = "defaults: [{loader: default}]\ntask: digits\n"
    run = run_entry("import _loaders.job", *here, "loader=pytorch", config=config)
    assert [path.name for path in run.folder.glob("source/loader/*")] == ["pytorch.yaml"]
    done = cli("submit", run.folder, "--entry", "./scripted", "--json")
    assert "has changed" not in done.err
    report = cli("check", "./scripted", *here, "--json").json
    assert (report["problems"], report["diffs"]) == ([], {})
    assert cli("reproduce", done.json[0], *here, "--json").json["differences"] == {}


def test_a_failed_audit_asks_for_a_new_set_and_not_for_a_new_copy(cli, make_entry):
    folder = make_entry(name="digits-mlp")
    audited = paths.ENTRIES / "digits-mlp" / "results" / "20270102-115517-bd2e2a-1"
    run = shutil.copytree(audited, folder / "results" / audited.name)
    edit(run / "result.json", "audit.control.quality", 0.99)
    found = cli("check", folder, "runtime=local", "--json").json["problems"]
    kinds = {
        (p["problem"].startswith("it fails the audit"), "new set" in p["remedy"]) for p in found
    }
    assert kinds == {(True, True), (False, False)}


def test_the_submitted_results_still_verify():
    verdicts = verify.verify(paths.ENTRIES)
    assert verdicts
    assert [problem for verdict in verdicts for problem in verdict.problems] == []


def test_a_pull_request_checks_the_entries_that_it_changes(tmp_path):
    files = {"a/entry.py": "", "b/entry.py": "import _common", "c/entry.py": "", "_common/x.py": ""}
    entries.write_tree({f"entries/{name}": text.encode() for name, text in files.items()}, tmp_path)
    entries.write_tree({".venv/bin/dawnbench": b'#!/bin/sh\necho "$@"; false'}, tmp_path)
    shutil.copytree(paths.PROJECT / ".ci", tmp_path / ".ci")
    script = """git init -q && git add entries && git -c user.name=t -c user.email=t@t commit -qm t
        echo 1 | tee entries/a/entry.py > entries/_common/x.py; .ci/check-changed HEAD"""
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "check entries/a/\ncheck entries/b/\n")


@pytest.mark.parametrize(
    ("dockerfile", "loose"),
    [
        ("ARG BASE=ubuntu:latest\nFROM ${BASE}", True),
        ("ARG V=3.11\nFROM python:${V} AS tools\nFROM tools", False),
        ("FROM localhost:5000/image", True),
    ],
)
def test_an_image_is_pinned_by_a_version_or_a_digest(dockerfile, loose):
    assert bool(list(pinning.loose_images(dockerfile))) == loose


def test_a_smoke_run_is_not_submitted(cli, run_entry):
    run = run_entry("", "runtime=local", "smoke=true")
    assert "smoke run" in cli("submit", run.folder, "--entry", "./scripted").err


def test_a_result_reproduces_after_its_entry_and_common_code_have_gone(
    cli, run_entry, tmp_path, runtime
):
    (tmp_path / "_common").mkdir()
    (tmp_path / "_common" / "sizes.py").write_text("EPOCH = 7")
    code = "from _common import sizes\ndef train(run): take(run, sizes.EPOCH * run.config.width)"
    first = run_entry(code, runtime, "entry.width=3", config=CONFIG)
    (submitted,) = cli("submit", first.folder, "--entry", "./scripted", "--json").json
    elsewhere = shutil.move(submitted, tmp_path / "another clone")
    for name in ("_common", "scripted"):
        shutil.rmtree(tmp_path / name)

    done = cli("reproduce", elsewhere, runtime, "--json")
    assert (done.status, done.json["differences"]) == (0, {})
    assert done.json["b"]["epochs to target"] == 21
    assert done.json["b"]["seed"] == first.json["entry"]["seed"]
    assert done.json["figures"][0]["verdict"] == "inconclusive"
    assert cli("verify", done.json["path"]).status == 0


def test_an_entry_with_its_own_base_image_reproduces_locally(cli, make_entry, empty_home):
    ((folder := make_entry()) / "Dockerfile").write_text("FROM python:3.11-slim\n")
    first = cli("run", folder, "runtime=local", f"runtime.python={sys.executable}", "--json")
    snapshot = stored.read(first.folder).runs[0].entry()
    assert snapshot.pins == {}
    assert snapshot.base_pins("plain") == (paths.DOCKER / "pins" / "plain.txt").read_text()
    # A ready environment under the live entry's name keeps pip out of this test.
    venv = local._venv(entries.find(str(folder)), None)
    entries.write_tree({"ready": b"", "bin/python": PYTHON}, venv)
    done = cli("reproduce", first.folder, "runtime=local", "--json")
    assert (done.status, done.json["b"]["reached"]) == (0, 1)


def test_an_edited_snapshot_is_not_reproduced(copied, cli):
    (copied / "source" / "entry.py").write_text("")
    assert "entry.source_hash" in cli("reproduce", copied, "runtime=local").err


def test_compare_shows_what_differs_and_an_interval(cli, run_entry):
    code = "def train(run):\n    run.start()\n    time.sleep(run.config.width)\n    take(run)"
    sets = [
        run_entry(code, "runtime=local", f"entry.width={width}", f"runs={runs}", config=CONFIG).json
        for width, runs in ((0.1, 2), (0.2, 1))
    ]
    folders = [f"results/scripted/{s.get('set_id') or s['run_id']}" for s in sets]
    comparison = cli("compare", *folders, "--json").json
    assert comparison["differences"] == {"entry.width": [0.1, 0.2]}
    row = comparison["figures"][0]
    assert row["interval"][0] <= row["ratio"] == row["b"] / row["a"] <= row["interval"][1]
    assert "95%" in cli("compare", *folders).out


def test_the_interval_is_students_on_logarithms():
    # The logarithms are (0, 1, 2) and (3, 4, 5): a pooled deviation of 1, 4 degrees of freedom.
    a, b = [1, 2.718282, 7.389056], [20.08554, 54.59815, 148.41316]
    assert compare.interval(1, a, b) == pytest.approx((0.10365, 9.6477), rel=1e-3)
    assert compare.interval(1, [1], [2]) is None
