from pathlib import Path

import pytest

from dawnbench.results import figures, schema, store
from dawnbench.results.metrics import Metric, Target
from dawnbench.results.schema import CurvePoint


@pytest.mark.parametrize(
    ("values", "figure"),
    [
        ([10, 1, 2, 3, 4], 3),
        ([None, 1, 2, 3, 7], 4),
        ([None, None, 2, 3, 4], None),
        ([5, None, 1], 5),
        ([1, 2], None),
    ],
)
def test_a_set_drops_its_fastest_and_slowest_and_a_miss_is_the_slowest(values, figure):
    assert figures.trimmed_mean(values) == figure


def test_the_first_checkpoint_at_the_target_counts_though_the_curve_falls_again():
    curve = [
        CurvePoint(epoch=0, seconds=0, quality=q) for q in (None, 0.9399, 9400 / 10_000, 0.9, 0.95)
    ]
    assert figures.first_at_target(curve, Target(Metric("top1"), 0.94)) == 2
    assert figures.first_at_target(curve, Target(Metric("top1"), 0.96)) is None


def test_percentiles_are_of_the_nearest_rank():
    latency = figures.latency([ms * 1_000_000 for ms in range(200, 0, -1)], None)
    assert (latency.mean, latency.p50, latency.p90, latency.p99) == (100.5, 100, 180, 198)


@pytest.mark.parametrize(("trips", "mean"), [([9, 1, 1, 1], 9), ([1, 5, 5, 5], 4)])
def test_the_larger_of_the_two_means_counts(trips, mean):
    first = [True, False, False, False]
    assert figures.latency([ms * 1_000_000 for ms in trips], first).mean == mean


@pytest.mark.parametrize(("kind", "name"), [(schema.Result, "result"), (schema.RunSet, "set")])
def test_the_published_schema_is_the_models(kind, name):
    published = Path(__file__).parents[2] / "docs" / f"{name}.schema.json"
    assert published.read_text() == store.json_schema(kind), "run `make schema`"
