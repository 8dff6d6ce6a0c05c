"""The 118 submissions to DAWNBench, against the records that it published."""

import json
import re
import shutil

import pytest

from dawnbench.exchange.exporting import export
from dawnbench.results import figures

RECORDS = {
    "cifar10": {"train_seconds": 9.43, "train_cost_usd": 0.0212, "latency_ms": 0.1345},
    "imagenet": {"train_seconds": 157.6, "train_cost_usd": 7.43, "latency_ms": 0.0739},
    "squad": {"train_seconds": 1126, "train_cost_usd": 0.567, "latency_ms": 7.579},
}
REQUIRED = {"version", "author", "authorEmail", "framework", "model", "hardware", "timestamp"}
HEADERS = {
    "CIFAR10": "epoch\thours\ttop1Accuracy\n",
    "ImageNet": "epoch\thours\ttop1Accuracy\ttop5Accuracy\n",
    "SQuAD": "epoch\thours\tf1Score\n",
}


@pytest.fixture
def tree(shared_data):
    return shared_data / "dawn-bench-entries"


def test_all_import_and_give_the_published_records(tree, imported):
    found = imported(tree)
    assert len({result.run_id for result in found}) == 118
    assert {result.status for result in found} == {"reached"}
    for task, records in RECORDS.items():
        runs = [figures.of_run(r).model_dump() for r in found if r.task.name == task]
        best = {name: min(run[name] for run in runs if run[name] is not None) for name in records}
        assert best == pytest.approx(records, rel=1e-3)


def test_all_export_within_the_rules_and_import_back_equal(tree, imported, contents, tmp_path):
    imported(tree)
    out = tmp_path / "out"
    report = export(tmp_path / "imported", "dawnbench", out, None, None)
    assert (report.skipped, report.problems) == ([], [])
    for path in out.rglob("*.json"):
        fields = json.loads(path.read_text())
        assert fields.keys() >= REQUIRED and len(path.stem.split("_")) == 4
        assert re.fullmatch(r"\d{4}-\d\d-\d\d", fields["timestamp"])
        assert fields.get("f1Score", 0) <= 1
        if path.parent.name == "train":
            assert path.with_suffix(".tsv").read_text().startswith(HEADERS[path.parents[1].name])
    imported(out, to="again")
    assert contents(tmp_path / "again") == contents(tmp_path / "imported")


@pytest.mark.parametrize(
    ("encoding", "changes"),
    [("utf-16", {}), ("utf-8-sig", {"\t": ","}), ("cp1252", {"\t": ";", ".": ","})],
)
def test_all_give_the_same_results_as_a_spreadsheet_saves_them(
    tree, imported, tmp_path, encoding, changes
):
    copy = shutil.copytree(tree, tmp_path / "copy")
    for path in copy.rglob("*.tsv"):
        text = "Résumé\n" + path.read_text("utf-8-sig").translate(str.maketrans(changes))
        path.write_text(text, encoding, newline="\r\n")
    assert imported(copy) == imported(tree)
