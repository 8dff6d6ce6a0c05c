"""What happens when in a run: the learning rate, the weight average and the checkpoints."""

import math
from itertools import accumulate

from dawnbench.entry import Config

MOST_CHECKPOINTS = 200  # every task's cap


def rate_factor(schedule: Config, progress: float) -> float:
    """The share of the optimiser's rate to use, `progress` (0 to 1) of the way through a run."""
    if schedule.shape == "one_cycle":  # a straight line up to the full rate, and one down to zero
        warmup: float = schedule.warmup
        return progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)
    if schedule.shape == "stages":  # lengths are relative, so they stretch with `epochs`
        position = progress * sum(schedule.lengths)
        stage = sum(end <= position for end in accumulate(schedule.lengths[:-1]))
        return float(schedule.factors[stage])
    raise ValueError(f"schedule.shape is '{schedule.shape}'; use one_cycle or stages")


def average_decay(decay: float, step: int) -> float:
    """The weight average's decay. It starts low, so the random first weights are soon forgotten."""
    return min(decay, (1 + step) / (10 + step))


def checkpoint_steps(checkpoints: Config, steps: int, steps_per_epoch: int) -> set[int]:
    """The steps after which to take a checkpoint, the last step among them.

    The gap doubles from `first` epochs until it is `every` epochs: a run that is cut short still
    has a curve, and a full one does not pay for hundreds of validation passes.
    """
    widest = max(checkpoints.every * steps_per_epoch, 1)
    step = max(checkpoints.first * steps_per_epoch, 1)
    due = []
    while step <= steps - 1:
        due.append(round(step))
        step += min(step, widest)
    stride = math.ceil(len(due) / (MOST_CHECKPOINTS - 1)) or 1
    return {*due[::stride], steps}
