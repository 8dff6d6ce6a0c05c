import pytest

from dawnbench.exchange.exporting import export

pytestmark = pytest.mark.frameworks


@pytest.fixture
def parsed(tmp_path):
    """The log of the one result under `runs`, as MLPerf's own parser reads it."""
    from mlperf_logging.compliance_checker import mlp_parser

    def parse():
        (path,) = export(tmp_path / "runs", "mlperf", tmp_path / "out", None, None).written
        lines, errors = mlp_parser.parse_file(path, ruleset="5.0.0")
        assert errors == []
        return lines

    return parse


def test_the_log_times_set_up_and_the_run_to_its_target(refereed, parsed):
    refereed()
    lines = parsed()
    at = {line.key: line.timestamp for line in lines}
    assert at["init_start"] == 1772600767000  # 2026-03-04T05:06:07Z
    assert at["init_stop"] == at["run_start"] == at["init_start"] + 900_000
    assert at["run_stop"] - at["run_start"] == 1_800_000
    assert [line.value for line in lines if line.key == "eval_accuracy"] == [
        {"value": 0.57, "metadata": {"epoch_num": 0.5}},
        {"value": 0.94, "metadata": {"epoch_num": 1}},
    ]
    assert lines[-1].value["metadata"] == {"status": "success"}


def test_a_miss_is_an_aborted_run(refereed, parsed):
    refereed(status="missed", task={"target": 0.99}, training={"seconds_to_target": None})
    first, *_, last = parsed()
    assert last.value["metadata"] == {"status": "aborted"}
    assert last.timestamp - first.timestamp == (900 + 3700) * 1000


def test_a_name_cannot_break_a_line(refereed, parsed):
    name = 'né\n:::MLLOG {"key": "run_stop"}'
    refereed(entry={"name": name})
    assert [line.value["value"] for line in parsed() if line.key == "submission_entry"] == [name]


def test_a_result_without_training_has_no_log(refereed, tmp_path):
    refereed(training=None)
    report = export(tmp_path / "runs", "mlperf", tmp_path / "out", None, None)
    assert report.written == [] and "no training" in report.skipped[0]
