"""What `compare` says of two sets whose runs are written out here."""

import json
import random
import shutil
from pathlib import Path

import pytest

from dawnbench.results.schema import Result
from dawnbench.submissions import compare, stored
from leaderboard import samples

STEADY = [9.9, 10, 10.2]


@pytest.fixture
def compared(tmp_path):
    """Two sets' comparison; the changes are to B's runs."""

    def make(a, b, **changes):
        sets = samples.add_set(tmp_path, "a", a), samples.add_set(tmp_path, "b", b, **changes)
        return compare.compare(*map(stored.read, sets))

    return make


@pytest.mark.parametrize(
    ("b", "verdict", "words"),
    [
        ([9.8, 10.1, 10.3], "same", "same within 10%"),
        ([10.4, 10.5, 10.6], "same", "same within 10%"),
        ([19, 20, 21], "worse", "B/A 2.00"),
        ([4.9, 5, 5.1], "better", "B/A 0.50"),
        ([10.4, 14.7, 20.6], "inconclusive", "B/A 1.47 (95%: 0.84 to 2.53)"),
        ([9, 10, 11], "inconclusive", "B/A 1.00"),
    ],
)
def test_only_an_interval_within_the_margin_is_the_same(compared, b, verdict, words):
    found = compared(STEADY, b)
    assert found.figures[0].verdict == verdict
    assert words in compare.as_text(found)


def test_one_run_on_each_side_is_inconclusive(compared):
    found = compared([10], [30])
    assert (found.figures[0].ratio, found.figures[0].verdict) == (3, "inconclusive")
    assert "runs=3" in compare.as_text(found)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (STEADY, [10, 10.1, None], "inconclusive"),
        (STEADY, [5, 5.1, None], "inconclusive"),
        (STEADY, [20, 20.1, None], "worse"),
        ([10, 10.1, None], [4.9, 5, 5.1], "better"),
        ([10, 10.1, None], [19, 20, 21], "inconclusive"),
        ([10, 10.1, None], [20, 20.1, None], "inconclusive"),
    ],
)
def test_a_missed_run_never_makes_its_side_look_steady(compared, a, b, verdict):
    row = compared(a, b).figures[0]
    assert (row.verdict, row.interval, "missed" in row.because) == (verdict, None, True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"task__target": 0.9}, "targets differ"), ({"conditions__smoke": True}, "smoke run")],
)
def test_other_work_gets_no_ratio_and_no_verdict(compared, change, reason):
    found = compared(STEADY, [4.9, 5, 5.1], **change)
    assert {(row.ratio, row.verdict) for row in found.figures} == {(None, "not comparable")}
    assert reason in compare.as_text(found)


@pytest.mark.parametrize(("data", "verdict"), [("two", "not comparable"), (None, "same")])
def test_data_that_is_known_to_differ_gets_no_verdict(tmp_path, data, verdict):
    a = samples.add_set(tmp_path, "a", STEADY, task__data_fingerprint="one")
    b = samples.add_set(tmp_path, "b", STEADY, task__data_fingerprint=data)
    assert compare.compare(stored.read(a), stored.read(b)).figures[0].verdict == verdict


@pytest.mark.parametrize(
    ("b", "last", "reason"),
    [
        ([5, 5, 5, 5], {"status": "interrupted"}, "unfinished, after 3 of 4 runs"),
        ([5, None, None], None, "void, since 2 of 3 runs missed"),
        ([5, 5, 5], {"task__target": 0.5}, "differ in target"),
    ],
)
def test_a_set_without_figures_on_the_board_has_none_here(compared, b, last, reason):
    found = compared(STEADY, b, last=last)
    assert {(row.b, row.ratio, row.verdict) for row in found.figures} == {
        (None, None, "not in both")
    }
    assert found.figures[0].a == 10
    assert reason in compare.as_text(found)


def test_a_set_stopped_between_two_runs_has_no_figures(cli, tmp_path):
    a, b = samples.add_set(tmp_path, "a", STEADY), samples.add_set(tmp_path, "b", [5] * 5)
    b.write_text(json.dumps(json.loads(b.read_text()) | {"status": "interrupted"}))
    for run in ("b-3", "b-4"):
        shutil.rmtree(tmp_path / "b" / run)
    done = cli("compare", a, b, "--json")
    assert (done.status, done.json["margin"], done.json["figures"][0]["b"]) == (0, 0.1, None)
    assert "after 3 of 5 runs" in done.json["figures"][0]["because"]


def test_sets_of_one_entry_are_told_apart_one_time_in_twenty():
    draw = random.Random(0)

    def side():
        runs = (samples.result(seconds=draw.lognormvariate(2, 0.3)) for _ in range(3))
        return stored.Stored([stored.StoredRun(Path(), Result.model_validate(r)) for r in runs])

    verdicts = [compare.compare(side(), side()).figures[0].verdict for _ in range(2000)]
    assert 70 <= verdicts.count("better") + verdicts.count("worse") <= 130  # 3 deviations


def test_a_side_that_shared_its_machine_says_so(compared):
    found = compared(STEADY, STEADY, conditions__shared="2 cores with 1 other run")
    assert (found.a["notes"], found.b["notes"]) == ([], ["it shared 2 cores with 1 other run"])
    assert "Of B: it shared 2 cores with 1 other run." in compare.as_text(found)
