"""Schedules for the learning rate, the weights' moving average and the checkpoints."""

import math
from itertools import accumulate

from dawnbench.entry import Config

MOST_CHECKPOINTS = 200  # No task accepts more checkpoints from one run.


def rate_factor(schedule: Config, progress: float) -> float:
    """Return the factor on the peak learning rate when `progress` (0 to 1) of the run is done."""
    if schedule.shape == "one_cycle":  # linear warm-up, then linear decay to zero
        warmup: float = schedule.warmup
        return progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)
    if schedule.shape == "stages":  # lengths are relative, so they stretch with `epochs`
        position = progress * sum(schedule.lengths)
        stage = sum(end <= position for end in accumulate(schedule.lengths[:-1]))
        return float(schedule.factors[stage])
    raise ValueError(f"schedule.shape is '{schedule.shape}'; use one_cycle or stages")


def average_decay(decay: float, step: int) -> float:
    """Return the moving average's decay. It starts low, to forget the random initial weights."""
    return min(decay, (1 + step) / (10 + step))


def checkpoint_steps(checkpoints: Config, steps: int, steps_per_epoch: int) -> set[int]:
    """Return the steps that end with a checkpoint. The last step is always one of them.

    With `first: 0.25` and `every: 2`, they come after 0.25, 0.5, 1, 2, 4, 6... epochs: the gap
    doubles until it is `every`. So a run that is cut short still has a curve, and a full run does
    not pay for hundreds of validation passes.
    """
    widest = max(checkpoints.every * steps_per_epoch, 1)
    step = max(checkpoints.first * steps_per_epoch, 1)
    due = []
    while step <= steps - 1:
        due.append(round(step))
        step += min(step, widest)
    stride = math.ceil(len(due) / (MOST_CHECKPOINTS - 1)) or 1
    return {*due[::stride], steps}
