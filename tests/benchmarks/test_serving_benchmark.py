"""How tests/benchmarks/serving.py chooses its baseline and judges an entry, on scripted rows."""

import re
from argparse import Namespace

import pytest

from benchmarks import serving
from benchmarks.serving import CIFAR, SQUAD, Row


@pytest.mark.parametrize("enough", [1, 3])
def test_cifar10s_baseline_has_the_fewest_views_that_hold_and_its_best_threads(enough):
    def run(overrides):
        views, threads = map(int, re.findall(r"\d+", overrides))
        mean_ms = views * {1: 3, 2: 1, 4: 2}[threads]
        return Row(overrides, 10_000, True, 0.95 if views >= enough else 0.93, 0.94, mean_ms, 0)

    run.entry = CIFAR
    baseline, _ = serving.survey(run, Namespace(threads=[1, 2, 4], views=range(1, 11), brief=True))
    assert baseline.overrides.endswith(f"entry.views=[{enough}] entry.cpu_threads=2")


@pytest.mark.parametrize(
    ("official", "quality", "mean_ms", "met"),
    [
        (True, 0.76, 50, True),
        (True, 0.76, 51, False),
        (True, 0.74, 50, False),
        (False, 0.80, 50, False),  # two standard errors are 0.057
        (False, 0.82, 50, True),
    ],
)
def test_an_entry_needs_half_the_latency_and_on_a_sample_a_margin(official, quality, mean_ms, met):
    baseline = Row("stock", 200, official, 0.87, 0.75, 100, 0)
    default = Row("", 200, official, quality, 0.75, mean_ms, 0)
    assert all(serving.checks(SQUAD, baseline, default).values()) == met
