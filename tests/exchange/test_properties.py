"""What holds of the importer for any submission."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dawnbench.exchange.importing import import_tree

# Each example writes over the same submission, so they can share one folder.
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
HEADER = ["epoch", "hours", "top1Accuracy"]
FIELDS = ["author", "model", "timestamp", "costPerHour", "latency", "cost", "top1Accuracy", "misc"]
VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.text())
CELLS = st.text("0123456789.,e-%", max_size=5) | st.floats().map(repr) | st.text(max_size=3)


@seeded
@given(
    accuracies=st.lists(st.integers(9390, 9405), min_size=1, max_size=8),
    order=st.permutations(range(3)),
    separator=st.sampled_from(["\t", ";", ",", "  "]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    number=st.sampled_from(["{:.2f}", "{:.5e}"]),
)
def test_the_time_is_the_first_rows_at_the_target_however_it_was_saved(
    submit, imported, accuracies, order, separator, end, encoding, number
):
    rows = [
        [str(n), number.format(n / 4), number.format(a / 100)] for n, a in enumerate(accuracies, 1)
    ]
    text = end.join(separator.join(row[i] for i in order) for row in [HEADER, *rows])
    submit(tsv=text.encode(encoding))
    (result,) = imported()
    times = [900 * n for n, accuracy in enumerate(accuracies, 1) if accuracy >= 9400]
    assert result.training.seconds_to_target == min(times, default=None)
    assert [p.quality for p in result.training.curve] == [a / 10_000 for a in accuracies]


def assert_imported_or_named(tmp_path, path):
    report = import_tree(tmp_path / "entries", tmp_path / "imported")
    assert len(report.written) + len(report.problems) == 1
    assert all(path.stem in problem for problem in report.problems)


@seeded
@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=3), tail=st.binary(max_size=4)
)
def test_any_table_is_imported_or_named(submit, tmp_path, rows, tail):
    text = "\n".join(map("\t".join, [HEADER, *rows]))
    assert_imported_or_named(tmp_path, submit(tsv=text.encode() + tail))


@pytest.mark.parametrize("kind", ["train", "inference"])
@seeded
@given(fields=st.dictionaries(st.sampled_from(FIELDS), VALUES, min_size=1, max_size=2))
def test_any_fields_are_imported_or_named(submit, tmp_path, kind, fields):
    path = submit(f"CIFAR10/{kind}/lab_resnet9", **{"latency": 1, "top1Accuracy": 95} | fields)
    assert_imported_or_named(tmp_path, path)
