import pytest

from dawnbench.leaderboard import charts, collect, listings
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


LOSS = {"task__metric": "loss", "task__direction": "lower", "task__unit": "nats"}


def add_loss_run(root, name, losses, target):
    curve = [{"epoch": n, "seconds": n, "quality": loss} for n, loss in enumerate(losses, 1)]
    changes = LOSS | {"task__target": target, "training__curve": curve, "audit": None}
    samples.add_run(root, name, seconds=len(losses), **changes)


@pytest.mark.parametrize(("losses", "target"), [([9000, 40, 2.5], 3), ([-1, -2, -4], -3)])
def test_the_quality_axis_covers_a_metric_that_is_no_fraction(tmp_path, losses, target):
    add_loss_run(tmp_path, "gpt", losses, target)
    chart = charts.curves(listings.of(collect.collect([tmp_path])))
    assert chart.y.low <= min(losses) and max(losses) <= chart.y.high
    assert chart.curves[0].ring == (3, losses[-1])


def test_a_page_gives_the_lowest_loss_as_the_best_quality(root, build):
    add_loss_run(root, "gpt", [9, 2.5, 2.75], 3)
    (page,) = (build() / "runs").iterdir()
    assert "<dt>best quality</dt><dd>2.5</dd>" in page.read_text()
    assert "loss &lt;= 3 nats" in page.read_text()


def test_of_two_targets_that_are_equally_common_the_lower_loss_is_the_tasks(root, board):
    add_loss_run(root, "easy", [1], 5)
    add_loss_run(root, "hard", [1], 3)
    assert board("name", "caveats") == [("hard", []), ("easy", ["other target: 5"])]
