import pytest

from dawnbench.leaderboard import charts, collect, listings
from dawnbench.render import axes, wording
from leaderboard import samples


def test_the_frontier_keeps_only_what_nothing_beats_in_both_time_and_cost():
    pairs = [(3, 3), (1, 9), (1, 8), (2, 8), (4, 3), (5, 1), (6, 2), (3, 3)]
    assert charts.frontier(pairs) == [(1, 8), (3, 3), (5, 1)]


def test_a_curve_marks_the_checkpoint_that_counts_and_not_a_lucky_one(tmp_path):
    qualities = [0.971, 0.96, 0.96, 0.98, 0.98]
    curve = [{"epoch": n, "seconds": n, "quality": q} for n, q in enumerate(qualities, 1)]
    samples.add_run(tmp_path, seconds=4, training__curve=curve)
    (curve,) = charts.curves(listings.of(collect.collect([tmp_path]))).curves
    assert curve.ring == (4, 0.98)


def test_a_log_axis_gives_each_decade_the_same_length():
    axis = axes.logarithmic([9.43, 9101])
    assert axis.ticks == [1, 10, 100, 1000, 10_000]
    assert [axis.share(value) for value in (0, 10, 100)] == pytest.approx([0, 0.25, 0.5])


def test_a_linear_axis_has_round_ticks_that_cover_the_values():
    assert axes.linear(0.31, 0.94).ticks == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        (wording.duration, 9.4321, "9.432 s"),
        (wording.duration, 1126.4, "1,126 s"),
        (wording.duration, 244 * 3600, "244 h"),
        (wording.dollars, 1112.64, "$1,112.64"),
        (wording.dollars, 3.2e-6, "$0.0000032"),
        (wording.milliseconds, 0.0739, "0.0739 ms"),
    ],
)
def test_figures_read_without_an_exponent(form, value, text):
    assert form(value) == text
