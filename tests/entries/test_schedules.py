"""Learning rates and checkpoint times."""

from collections.abc import Callable

import pytest
from _common.schedules import checkpoint_steps, rate_factor

from dawnbench.entry import Config


def test_the_cifar_seed_recipe_has_the_rates_and_optimiser_of_2017(
    config_of: Callable[..., Config],
) -> None:
    config = config_of("cifar10-resnet", "recipe=seed")
    factors = [rate_factor(config.schedule, (e + 0.5) / 185) for e in range(config.epochs)]
    expected = [0.01] * 5 + [0.1] * 90 + [0.01] * 45 + [0.001] * 45
    assert [config.optimizer.lr * factor for factor in factors] == pytest.approx(expected)
    assert config.optimizer == {"name": "sgd", "lr": 0.1, "momentum": 0.9, "weight_decay": 5e-4}


def test_one_cycle_rises_to_the_full_rate_and_falls_to_zero() -> None:
    schedule = Config({"shape": "one_cycle", "warmup": 0.2})
    factors = [rate_factor(schedule, progress) for progress in (0, 0.1, 0.2, 0.6, 1)]
    assert factors == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_gaps_between_checkpoints_double_up_to_their_limit() -> None:
    due = checkpoint_steps(Config({"first": 0.25, "every": 2}), steps=700, steps_per_epoch=100)
    assert due == {25, 50, 100, 200, 400, 600, 700}


@pytest.mark.parametrize("steps", [1, 200, 201, 399, 10_000])
def test_any_run_ends_with_a_checkpoint_and_takes_at_most_200(steps: int) -> None:
    due = checkpoint_steps(Config({"first": 0.125, "every": 1}), steps, steps_per_epoch=1)
    assert max(due) == steps
    assert len(due) <= 200


def test_a_run_that_ends_within_a_step_has_one_last_checkpoint():
    due = checkpoint_steps(Config({"first": 0.5, "every": 0.5}), steps=23, steps_per_epoch=9)
    assert sorted(due) == [4, 9, 14, 18, 23]  # 2.5 epochs are 22.5 steps
