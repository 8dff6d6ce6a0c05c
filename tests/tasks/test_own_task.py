"""docs/tasks.md, followed as it is written."""

import json
import re
import shlex
import shutil
import sys

import pytest

from dawnbench import tasks
from dawnbench.submissions import new, reproduce, submit, verify
from dawnbench.system import UserError, paths

PAGE = (paths.PROJECT / "docs" / "tasks.md").read_text()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DAWNBENCH_TASKS", str(tmp_path / "docs" / "tasks"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return shutil.copytree(paths.PROJECT / "docs" / "tasks", tmp_path / "docs" / "tasks")


def test_the_pages_commands_take_a_task_from_outside_to_a_leaderboard(cli, folder, monkeypatch):
    setting, *commands = map(
        shlex.split, re.search(r"```sh\n(.*?)\n```", PAGE, re.S)[1].split("\n")
    )
    monkeypatch.setenv(*setting[1].split("="))
    done = {words[1]: cli(*words[1:]) for words in commands}
    assert [finished.err for finished in done.values() if finished.status] == []
    assert re.search(r"discs +iou +0.9 +ready", done["list"].out)
    assert "discs: official" in done["data"].out
    assert "not checked" not in done["verify"].out
    assert "discs: time to target (iou >= 0.9)" in done["leaderboard"].out
    here = done["run"].cwd
    assert "discs" in (here / "site" / "index.html").read_text()
    assert "discs" in next((here / "exported").iterdir()).read_text()

    (run,) = here.glob("results/threshold/*")
    result = json.loads((run / "result.json").read_text())
    assert result["unranked_because"] == ["it ran outside a container"]
    # Discs are 140 or brighter and the rest is below 116, so a threshold parts them exactly.
    assert cli("score", "discs", run / "predictions.json", "--json").json["quality"] == 1
    (here / "wrong.json").write_text('{"0": [[1], [1, 2]]}')
    assert "is not 16 rows" in cli("score", "discs", "wrong.json").err

    monkeypatch.delenv("DAWNBENCH_TASKS")
    assert cli("leaderboard", "results", "--json").json[0]["task"] == "discs"
    (verdict,) = verify.verify(run)
    assert verdict.problems == []
    assert "for want of the task 'discs'" in verdict.unchecked[0]
    with pytest.raises(UserError, match=r"no task 'discs'.*DAWNBENCH_TASKS"):
        reproduce.reproduce(run, [])
    with pytest.raises(UserError, match="'discs', is not set up"):
        submit.submit(run, str(folder / "threshold"))


def test_a_set_ranks_without_hooks_and_gets_a_check_by_naming_one(cli, folder):
    def audit(*overrides):
        done = cli("run", folder / "threshold", "runtime=local", *overrides, "--json")
        return done.json, done.err

    run_set, told = audit("runs=3")
    assert run_set["unranked_because"] == ["it ran outside a container"]
    assert "has no altered items and no control run" in told
    with (folder / "discs.yaml").open("a") as rules:
        rules.write("audit: {alter: dawnbench.tasks.altering.pixels}")
    result, _ = audit()
    assert (result["audit"]["altered"]["items"], result["audit"]["altered"]["after"]) == (200, 1)


def test_new_says_that_it_has_no_template(folder):
    with pytest.raises(UserError, match="no template for discs"):
        new.new(str(folder / "mine"), "discs", "numpy")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("target: 0.9", "target: 90", "target: 90 is no fraction"),
        ("discs.Discs", "disks.Discs", "No module named 'disks'"),
        ("discs.Discs", "discs.Task", "abstract"),
        ("discs.Discs", "builtins.slice", "no subclass"),
        ("metric: iou", "metric: iou\naudit: {ceiling: 0.5}", "both `thin` and `ceiling`"),
        ("metric: iou", "metric: iou\naudit: {alter: discs.nothing}", "audit.alter"),
        ("metric: iou", "metric: dice", "with 'dice' among them"),
    ],
)
def test_a_wrong_task_is_refused_with_its_cause(folder, old, new, cause):
    rules = folder / "discs.yaml"
    rules.write_text(rules.read_text().replace(old, new))
    with pytest.raises(UserError, match=cause):
        tasks.find("discs").quality([None], [[[1] * 16] * 16])


def test_a_built_in_task_cannot_be_replaced(folder):
    (folder / "discs.yaml").rename(folder / "cifar10.yaml")
    with pytest.raises(UserError, match="Rename it"):
        tasks.find("cifar10")


@pytest.mark.parametrize("name", ["discs", "./discs", "discs.Discs", "{folder}/discs"])
def test_only_the_variable_makes_a_folder_a_source_of_tasks(folder, monkeypatch, name):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DAWNBENCH_TASKS", ":")
    with pytest.raises(UserError, match="There is no task"):
        tasks.find(name.format(folder=folder))


def test_supplied_files_are_not_official_where_a_task_publishes_none(
    cli, folder, tmp_path, empty_home
):
    rules = folder / "discs.yaml"
    text = re.sub("fingerprint: .*", "fingerprint: null", rules.read_text())
    rules.write_text(f"{text}also_from: [[mine.csv]]")
    reports = []
    for content in ("one", "two"):
        (tmp_path / "mine.csv").write_text(content)
        reports.append(cli("data", "discs", "--from", "mine.csv", "--json").json)
    assert [report["official"] for report in reports] == [False, False]
    assert reports[0]["folder"] != reports[1]["folder"]
