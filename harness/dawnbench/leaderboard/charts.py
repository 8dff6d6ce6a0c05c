"""The leaderboard's two charts: quality against time, and time against cost."""

from collections.abc import Sequence

from dawnbench.leaderboard.boards import TIERS, Board, Row
from dawnbench.leaderboard.listings import Listing
from dawnbench.render import charts
from dawnbench.render.charts import Chart, Pair
from dawnbench.results import figures

MOST_DOTS = 200


def curves(listings: Sequence[Listing]) -> Chart | None:
    """Quality against time, for runs with one target. A curve's colour is its listing's index."""
    drawn = [
        charts.curve(result.training.curve, "seconds", figures.counting(result), colour)
        for colour, result in enumerate(listing.result for listing in listings)
        if result.training
    ]
    if not (ends := [curve.pairs[-1][0] for curve in drawn if curve.pairs]):
        return None
    task, log = listings[0].result.task, max(ends) > 10 * min(ends)
    return charts.of_quality(drawn, [task.target], "seconds", task.metric, log)


def time_against_cost(costs: Board) -> tuple[Chart, dict[str, str], list[tuple[Pair, Row]]] | None:
    """The chart, its frontier lines ("all" and "refereed"), and a dot for each row."""
    times = ((row.listing.figures.train_seconds, row) for row in costs.comparable)
    dots = [((seconds, row.value), row) for seconds, row in times if seconds is not None]
    if not dots:
        return None
    pairs = [pair for pair, _ in dots]
    refereed = frontier([pair for pair, row in dots if TIERS[row.standing] < 2])
    frontiers = {"all": frontier(pairs), "refereed": refereed}
    if frontiers["all"] == refereed:
        del frontiers["all"]
    x, y = map(charts.log_axis, zip(*pairs, strict=True))
    chart = Chart(x, y, "seconds to target, log scale", "dollars, log scale")
    lines = {name: _staircase(corners, chart) for name, corners in frontiers.items() if corners}
    on_a_frontier = {pair for corners in frontiers.values() for pair in corners}
    dots.sort(key=lambda dot: dot[0] not in on_a_frontier)
    return chart, lines, [(chart.at(*pair), row) for pair, row in reversed(dots[:MOST_DOTS])]


def frontier(pairs: Sequence[Pair]) -> list[Pair]:
    """The Pareto frontier of (time, cost) pairs, fastest first."""
    best: list[Pair] = []
    for pair in sorted(pairs):
        if not best or pair[1] < best[-1][1]:
            best.append(pair)
    return best


def _staircase(corners: Sequence[Pair], chart: Chart) -> str:
    steps, above = [], chart.y.high
    for seconds, cost in corners:
        steps += [(seconds, above), (seconds, cost)]
        above = cost
    return chart.polyline([*steps, (chart.x.high, above)])
