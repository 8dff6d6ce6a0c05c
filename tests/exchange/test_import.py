import pytest

from dawnbench.exchange.importing import import_tree
from dawnbench.results import figures
from dawnbench.system import UserError

HEADER = "epoch\thours\ttop1Accuracy\n"
SERVED = {"place": "CIFAR10/inference/a", "latency": 2.5, "top1Accuracy": 94.2}


def test_training_time_is_the_first_row_at_the_target(submit, imported):
    submit(costPerHour=3)
    (result,) = imported()
    assert (result.training.seconds_to_target, result.training.cost_usd) == (1800, 1.5)
    assert [point.quality for point in result.training.curve] == [0.805, 0.94, 0.939, 0.9408]
    assert (result.task.name, result.task.metric, result.task.target) == ("cifar10", "top1", 0.94)


def test_a_submission_is_self_reported_and_unranked(submit, imported):
    submit(timestamp="2019-7-2", costPerHour=None)
    (result,) = imported()
    assert not result.ranked and "self-reported" in result.unranked_because[0]
    assert (result.entry.name, result.entry.framework) == ("ResNet 9", "PyTorch 1.0")
    assert (result.self_reported.author, result.self_reported.hardware) == ("Example Lab", "1 V100")
    assert result.started.isoformat() == "2019-07-02T00:00:00+00:00"
    assert result.training.cost_usd is None


def test_imagenet_is_judged_by_top5(submit, imported):
    submit("ImageNet/train/a", "hours\tepoch\ttop1Accuracy\ttop5Accuracy\n2\t1\t75\t93\n")
    assert imported()[0].training.seconds_to_target == 7200


def test_inference_cost_is_per_item(submit, imported):
    submit(**SERVED, cost=3e-6)
    counted = figures.of_run(imported()[0])
    assert (counted.latency_ms, counted.cost_usd_per_10k) == (2.5, 0.03)


def test_a_hair_under_the_target_is_a_miss_without_figures(submit, imported):
    submit(tsv=HEADER + "1\t1\t93.99999999999999\n")
    submit(**SERVED | {"top1Accuracy": 93.99})
    for result in imported():
        assert result.status == "missed"
        assert set(figures.of_run(result).model_dump().values()) == {None}


@pytest.mark.parametrize("score", [0.8252, 82.52])
def test_f1_may_be_a_fraction_or_a_percentage(submit, imported, score):
    submit("SQuAD/inference/a", latency=8, f1Score=score)
    assert imported()[0].inference.quality == 0.8252


@pytest.mark.parametrize(
    "tsv",
    [
        "\ufeffepoch\thours\ttop1Accuracy\r\n1\t0.5\t94.5\r\n",
        "epoch\thours\ttop1Accuracy\r1\t0.5\t94.5\r",
        (HEADER + "1\t0.5\t94.5\n").encode("utf-16"),
        ("Résumé of the run\n\n" + HEADER + "1\t0.5\t94.5\n").encode("cp1252"),
        "sep=;\nEpoch;Hours;Top-1 Accuracy;\n1;0,5;94,5;\n;;;\n",
        '"epoch","hours","top1Accuracy"\n"1","5E-01","94.50%"\n',
        "epoch   hours top1Accuracy\n1       0.5     94.5 \n",
        "\ttop1Accuracy\tnote\thours\tepoch\n\n0\t 94.5 \tbest\t0.5\t1\n",
        HEADER + "1\t0.25\t50\n# resumed\n" + HEADER + "2\t0.5\t94.5\n",
    ],
)
def test_a_table_gives_the_same_figures_however_it_was_saved(submit, imported, tsv):
    submit(tsv=tsv)
    training = imported()[0].training
    assert (training.seconds_to_target, training.curve[-1].quality) == (1800, 0.945)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1\t0.5\t90\n\n2\tn/a\t95\n", "line 4: hours is 'n/a'"),
        ("1\tNaN\t95\n", "line 2: hours is 'NaN'"),
        ("1\t1e999\t95\n", "line 2: hours is '1e999'"),
        ("1\t-1\t95\n", "line 2: hours is '-1'"),
        ("1\t50%\t95\n", "line 2: hours is '50%'"),
        ("1\t0.5\t90\n2\t1\n", "line 3: the header has 3 columns, and this row has 2"),
        ("1\t0\t5\t95\n", "line 2: the header has 3 columns, and this row has 4"),
        ("1\t0.5\t940\n", "line 2: top1Accuracy is '940', over 100%"),
        (
            "1\t0.5\t0.5\n2\t1\t0.95\n",
            "line 3: top1Accuracy is '0.95', which looks like a fraction",
        ),
        ("1\t1,234\t95\n", "line 2: hours is '1,234', where the comma may mark"),
        ("1\t0,5\t90,5\n2\t1.234\t95\n", "line 3: hours is '1.234', but the file has both"),
        ("1\t0.5\t90\n2\t0.4\t95\n", "line 3: hours is '0.4', less than in the row above"),
        ("", "line 1: there are no rows"),
    ],
)
def test_a_broken_or_ambiguous_row_is_named_with_its_line(submit, problem, rows, message):
    path = submit(tsv=HEADER + rows)
    assert f"{path.with_suffix('.tsv')}, {message}" in problem()


@pytest.mark.parametrize(
    ("tsv", "message"),
    [
        ("Title\nepoch\tminutes\tf1Score\n1\t1\t0.8\n", "line 2: the header lacks hours"),
        ("epoch\thours\thours\tf1Score\n1\t1\t2\t0.8\n", "line 1: two columns are named hours"),
        ("epoch\thours\tf1Score\n1\t1\t0.7\n2\t2\t0.76\n3\t3\t77\n", "line 4: f1Score is '77'"),
        (None, "Cannot read"),
    ],
)
def test_a_table_without_clear_columns_is_refused(submit, problem, tsv, message):
    submit("SQuAD/train/a", tsv)
    assert message in problem()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"timestamp": "01/02/2019"}, "line 8: timestamp: write '01/02/2019' as YYYY-MM-DD"),
        ({"timestamp": "2019-13-01"}, "line 8: timestamp"),
        ({"version": "v2"}, "line 2: version"),
        ({"author": " "}, "line 3: author: it must not be empty"),
        ({"hardware": ...}, "hardware: Field required"),
        ({"latency": True}, "line 9: latency: it must be a number"),
        ({"latency": -1}, "line 9: latency"),
        ({"latency": ...}, "needs latency or cost"),
        ({"top1Accuracy": ...}, "needs top1Accuracy"),
        ({"top1Accuracy": 0.95}, "line 10: top1Accuracy is '0.95', which looks like a fraction"),
        ({"cost": 1e308}, "line 11: cost: Input should be less than"),
        ({"cost": 1e18}, "cannot be converted"),
        ({"misc": "\ud800"}, "cannot be converted"),
    ],
)
def test_a_wrong_field_is_named(submit, problem, fields, message):
    path = submit(**SERVED | fields)
    assert problem().startswith(str(path)) and message in problem()


def test_a_broken_file_does_not_stop_the_others(submit, cli):
    submit("CIFAR10/train/a").write_text('{\n"version": "v1.0",\n}')
    submit("CIFAR10/train/b").unlink()
    submit("CIFAR10/train/c")
    done = cli("import", "entries", "--to", "out", "--json")
    assert (done.status, len(done.json["written"])) == (2, 1)
    invalid, alone = done.json["problems"]
    assert "a.json is not valid JSON" in invalid and " line " in invalid
    assert "b.tsv has no b.json" in alone


def test_importing_again_or_from_a_sub_folder_changes_nothing(
    submit, imported, contents, tmp_path, monkeypatch
):
    path = submit()
    imported()
    before = contents(tmp_path / "imported")
    monkeypatch.chdir(path.parent)
    for source in (
        tmp_path / "entries",
        path.parents[1],
        path.parent.relative_to(path.parent),
        path,
    ):
        assert len(imported(source)) == 1
    assert contents(tmp_path / "imported") == before


def test_a_corrected_submission_replaces_its_result(submit, imported, contents, tmp_path):
    submit(costPerHour=30)
    imported()
    submit(costPerHour=3)
    assert imported()[0].training.cost_usd == 1.5
    assert len(contents(tmp_path / "imported")) == 1


def test_names_that_look_alike_get_their_own_results(submit, imported):
    for name in ("a_b", "a-b", "a.b"):
        submit(f"CIFAR10/train/{name}")
    assert len({result.run_id for result in imported()}) == 3


def test_an_accent_that_macos_splits_off_makes_no_second_result(submit, imported):
    submit(author="Zo\u00eb")
    (first,) = imported()
    submit(author="Zoe\u0308")
    assert [result.run_id for result in imported()] == [first.run_id]


def test_two_files_that_claim_one_identity_are_named(submit, problem):
    first, second = submit("CIFAR10/train/a"), submit("CIFAR10/train/b", originalName="a")
    assert str(first) in problem() and str(second) in problem()


@pytest.mark.parametrize("name", ["../../escaped", "..", "模型", "x" * 400, "<script>"])
def test_a_name_is_kept_as_text_and_chooses_no_path(submit, imported, tmp_path, name):
    submit(model=name, originalName=name)
    assert imported()[0].entry.name == name
    assert len(list(tmp_path.glob("imported/*/*/result.json"))) == 1


def test_other_files_are_passed_over(submit, tmp_path):
    submit().with_name("._resource-fork.json").write_bytes(b"\0")
    submit("MNIST/inference/a")
    report = import_tree(tmp_path / "entries", tmp_path / "out")
    assert (len(report.written), len(report.skipped), report.problems) == (1, 1, [])


def test_a_folder_without_submissions_is_told_the_layout(tmp_path):
    with pytest.raises(UserError, match="<train"):
        import_tree(tmp_path, tmp_path / "out")
