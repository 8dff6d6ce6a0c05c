import csv
import json
import math
import random
from pathlib import Path

import pytest

from dawnbench.exchange import units
from dawnbench.exchange.exporting import export
from dawnbench.results import figures
from dawnbench.system import UserError
from leaderboard import samples

FORMATS = ["dawnbench", "mlperf", "csv"]
MISS = {"seconds_to_target": None, "curve": [{"epoch": 1, "seconds": 9, "quality": 0.9}]}


@pytest.fixture
def exported(tmp_path):
    def run(format="dawnbench", source="runs", author=None, email=None):
        return export(tmp_path / source, format, tmp_path / "out", author, email)

    return run


def only(tmp_path, pattern):
    (path,) = (tmp_path / "out").glob(pattern)
    return path


def rows(tmp_path):
    with only(tmp_path, "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_tsv_has_set_up_in_its_hours_and_accuracy_in_percent(refereed, exported, tmp_path):
    refereed()
    exported()
    assert only(tmp_path, "CIFAR10/train/*.tsv").read_text() == (
        "epoch\thours\ttop1Accuracy\n0.5\t0.5\t57\n1\t0.75\t94\n2\t1\t94.08\n"
    )


def test_the_json_has_dawnbenchs_fields_and_file_name(refereed, cli, tmp_path):
    refereed()
    signed = ["--author", "Example_Lab", "--email", "lab@example.org"]
    assert cli("export", "runs", "--format", "dawnbench", "--to", "out", *signed).status == 0
    path = only(tmp_path, "CIFAR10/inference/example-lab_resnet9-*_1-x-tesla-t4_pytorch.json")
    fields = json.loads(path.read_text())
    times = {"setup_seconds": 900, "seconds_to_target": 1800, "added_seconds": None}
    assert fields.pop("misc")["training"] == times
    assert fields == {
        "version": "v1.0",
        "author": "Example_Lab",
        "authorEmail": "lab@example.org",
        "framework": "pytorch",
        "model": "resnet9",
        "hardware": "1 x Tesla T4",
        "costPerHour": 2,
        "timestamp": "2026-03-04",
        "latency": 1.8,
        "cost": 1e-6,
        "top1Accuracy": 94.01,
    }


def test_a_run_imports_back_on_dawnbenchs_clock(refereed, exported, imported, tmp_path):
    refereed()
    exported()
    back = imported(tmp_path / "out")
    served, trained = map(figures.of_run, back)
    assert (trained.train_seconds, trained.train_cost_usd) == (2700, 1.5)
    assert (served.latency_ms, served.cost_usd_per_10k) == (1.8, 0.01)
    assert {result.self_reported.author for result in back} == {"anonymous"}


def test_imagenet_training_is_exported_with_top1_beside_top5(refereed, exported, tmp_path):
    point = {"epoch": 1, "seconds": 2700, "quality": 0.93, "other_scores": {"top1": 0.76}}
    refereed(task={"name": "imagenet", "metric": "top5"}, training={"curve": [point]})
    exported()
    assert only(tmp_path, "ImageNet/train/*.tsv").read_text().endswith("\n1\t1\t76\t93\n")


def test_f1_is_exported_as_a_fraction(refereed, exported, tmp_path):
    refereed(task={"name": "squad", "metric": "f1", "target": 0.75})
    exported()
    assert "f1Score\n0.5\t0.5\t0.57\n" in only(tmp_path, "SQuAD/train/*.tsv").read_text()
    assert json.loads(only(tmp_path, "SQuAD/inference/*").read_text())["f1Score"] == 0.9401


def test_imported_results_come_back_equal(submit, imported, exported, tmp_path):
    submit(costPerHour=0.9, misc="a note", codeURL="https://example.org", commitHash="abc")
    submit("ImageNet/train/a", "epoch\thours\ttop1Accuracy\ttop5Accuracy\n1\t0.1\t75.3\t93.1\n")
    submit("ImageNet/inference/a", cost=1.1e-7, top1Accuracy=76, top5Accuracy=93.00999999999999)
    before = imported()
    exported(source="imported", author="Another Lab")
    assert imported(tmp_path / "out", to="again") == before


@pytest.mark.parametrize("unit", [units.hours, units.percent, units.per_item])
def test_any_imported_number_can_be_written_so_that_it_reads_back_equal(unit):
    draw = random.Random(0)
    for _ in range(5000):
        ours = unit(math.exp(draw.uniform(-20, 8)))
        assert unit(units.express(ours, unit)) == ours


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"task": {"name": "digits"}}, "no board for digits"),
        ({"conditions": {"smoke": True}}, "smoke run"),
        ({"status": "interrupted"}, "interrupted"),
        ({"task": {"official_data": False}}, "not the official data set"),
        ({"audit": {"control": samples.CONTROL | {"quality": 0.95}}}, "fails the audit"),
        ({"status": "missed", "training": MISS, "inference": None}, "never reached"),
        ({"task": {"target": 0.5}, "training": None, "inference": {"quality": 0.6}}, "is below"),
        ({"task": {"name": "imagenet", "metric": "top5"}, "inference": None}, "top1Accuracy"),
    ],
)
def test_what_dawnbench_would_refuse_is_skipped_with_why(refereed, exported, changes, reason):
    refereed(**changes)
    report = exported()
    assert (report.written, report.problems) == ([], [])
    assert reason in report.skipped[0]


def test_training_is_exported_even_if_inference_missed(refereed, exported):
    refereed(inference={"quality": 0.9399, "meets_target": False})
    report = exported()
    assert {Path(path).parent.name for path in report.written} == {"train"}
    assert len(report.skipped) == 1


@pytest.mark.parametrize(("format", "files"), [("dawnbench", 6), ("mlperf", 2)])
def test_runs_of_one_entry_get_their_own_files(
    refereed, exported, contents, tmp_path, format, files
):
    for run_id in ("first", "second"):
        refereed(run_id=run_id)
        assert exported(format, f"runs/{run_id}").problems == []
    assert len(contents(tmp_path / "out")) == files


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_that_differs_is_never_replaced(refereed, exported, format):
    refereed()
    path = Path(exported(format).written[0])
    assert exported(format).problems == []
    path.write_text("edited")
    assert str(path) in exported(format).problems[0]
    assert path.read_text() == "edited"


@pytest.mark.parametrize("format", FORMATS)
def test_a_broken_result_is_named_and_a_copy_counts_once(refereed, exported, format):
    broken = refereed("a")
    broken.write_text("{")
    refereed("b")
    refereed("c")
    report = exported(format)
    assert str(broken) in report.problems[0] and "is a copy of" in report.skipped[0]
    assert len(report.written) == len(set(report.written)) > 0


@pytest.mark.parametrize("format", FORMATS)
def test_a_name_chooses_no_path(refereed, exported, tmp_path, format):
    refereed(entry={"name": "../escaped", "framework": "../../../escaped"})
    written = exported(format, author="../../../escaped").written
    assert written and all(tmp_path / "out" in Path(path).resolve().parents for path in written)


def test_a_folder_without_results_is_an_error(exported):
    with pytest.raises(UserError, match="holds no result"):
        exported(source=".")


def test_the_csv_has_a_row_of_figures_for_each_result(refereed, exported, tmp_path):
    refereed(run_id="a")
    refereed(run_id="b", status="failed")
    exported("csv")
    names = ["train_seconds", "train_cost_usd", "latency_ms", "cost_usd_per_10k"]
    assert [[row[name] for name in names] for row in rows(tmp_path)] == [
        ["1800.0", "1.0", "1.8", "0.01"],
        ["", "", "", ""],
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t\r +1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("<script>", "<script>"),
        ("[bold]", "[bold]"),
        ('né, "b"\n=1', 'né, "b" =1'),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(submit, imported, exported, tmp_path, name, cell):
    submit(model=name, author=name, hardware=name, framework=name)
    imported()
    exported("csv", "imported")
    (row,) = rows(tmp_path)
    assert {row[key] for key in ("entry", "author", "hardware", "framework")} == {cell}
