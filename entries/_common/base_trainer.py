"""The bookkeeping that the PyTorch and Keras trainers share. This module imports no framework."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise
from pathlib import Path
from typing import Generic, TypeVar

from _common.schedules import average_decay, checkpoint_steps, rate_factor
from dawnbench.entry import Training

Loss = TypeVar("Loss")

SECONDS_BETWEEN_LOGS = 2.0  # Reading a loss waits for the GPU, so most steps do not log.


class BaseTrainer(ABC, Generic[Loss]):
    """Counts steps and epochs, follows the schedules, and logs and checkpoints when that is due.

    Call `plan` once the size of the training split is known. A subclass then updates the weights
    at `learning_rate`, and calls `finish_step` after each update.
    """

    def __init__(self, run: Training, micro_batch_size: int = 0) -> None:
        """`micro_batch_size` limits the examples in one forward pass on a device; 0 does not."""
        size, devices = run.config.batch_size, run.world_size * run.device_count
        if size < devices:
            raise ValueError(f"batch_size is {size}, too small to split over {devices} devices")
        if not isinstance(micro_batch_size, int) or micro_batch_size < 0:
            raise ValueError(f"micro_batch_size is {micro_batch_size}; use a count, or 0 for none")
        # All devices make the same number of passes in a step, and no pass may be empty.
        needed = math.ceil(size / (devices * (micro_batch_size or size)))
        self.passes = min(needed, size // devices)
        self.run = run
        self.step = 0  # the number of finished steps, including those before a resume
        self.steps = self.steps_per_epoch = 0
        self.due: set[int] = set()  # the steps that end with a checkpoint
        self._unlogged: list[Loss] = []
        self._logged_at = 0.0

    def plan(self, examples: int) -> range:
        """Return the steps that are left to take. A resumed run first restores its checkpoint."""
        config = self.run.config
        if examples < config.batch_size:
            raise ValueError(f"batch_size is {config.batch_size}; lower it to {examples} or less")
        self.steps_per_epoch = examples // config.batch_size
        self.steps = math.ceil(config.epochs * self.steps_per_epoch)
        self.due = checkpoint_steps(config.checkpoints, self.steps, self.steps_per_epoch)
        if self.run.resume_from:
            self.step = self._resume(self.run.resume_from) // config.batch_size
        return range(self.step, max(self.step, self.steps))

    @property
    def samples(self) -> int:
        """The examples seen so far. Checkpoints store this, so a resume can change batch size."""
        return int(self.step * self.run.config.batch_size)

    @property
    def rate_factor(self) -> float:
        """The schedule's factor on the peak learning rate in the step in progress."""
        return rate_factor(self.run.config.schedule, (self.step + 0.5) / self.steps)

    @property
    def learning_rate(self) -> float:
        """The learning rate of the step in progress."""
        return float(self.run.config.optimizer.lr * self.rate_factor)

    @property
    def average_decay(self) -> float:
        """The decay of the weights' moving average in the step in progress."""
        return average_decay(self.run.config.weight_average, self.step + 1)

    def micro_batches(self, examples: int) -> list[slice]:
        """Split one device's examples into the nearly equal micro-batches of a step."""
        edges = [examples * number // self.passes for number in range(self.passes + 1)]
        return [slice(*pair) for pair in pairwise(edges)]

    def finish_step(self, loss: Loss) -> None:
        """Count the step, then log and checkpoint if either is due."""
        run, rate = self.run, self.learning_rate
        self.step += 1
        self._unlogged.append(loss)
        epoch = self.step / self.steps_per_epoch
        if self.step in self.due or run.elapsed() > self._logged_at + SECONDS_BETWEEN_LOGS:
            run.log(epoch=epoch, loss=self._mean(self._unlogged), lr=rate, samples=self.samples)
            self._unlogged, self._logged_at = [], run.elapsed()
        if self.step in self.due:
            with run.checkpoint(epoch=epoch) as folder:
                if run.rank == 0:
                    self._save(folder)

    @abstractmethod
    def _mean(self, losses: list[Loss]) -> float:
        """Average the losses, and copy the result from the device."""

    @abstractmethod
    def _save(self, folder: Path) -> None:
        """Write the weights for prediction, and all that `_resume` needs."""

    @abstractmethod
    def _resume(self, folder: Path) -> int:
        """Restore what `_save` wrote, and return the number of samples seen by then."""
