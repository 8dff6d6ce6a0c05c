"""Chooses each step's images, image size and learning rates."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dawnbench.entry import Config

NEWEST = 0.7  # the weight of the latest visit in an image's moving average of doubt


@dataclass(frozen=True)
class Stage:
    """The settings that decide a step's tensor shapes. Each stage is compiled separately."""

    crop: int
    side: int
    frozen: int
    """The number of blocks that no longer learn."""


def check(config: Config) -> None:
    """Refuse a schedule that leaves a step without a size, or a block without its gradient."""
    if not config.sizes or config.sizes[-1].until < 1:
        raise ValueError("sizes must end with one that lasts `until: 1`")
    if min(size.side for size in config.sizes) < (least := 2 ** (len(config.widths) + 1)):
        raise ValueError(f"each side in sizes must be at least {least}")
    ends = config.learn_until
    if len(ends) != len(config.widths) or ends != sorted(ends):
        raise ValueError("learn_until takes one share for each block, in an order that never falls")


def stage_at(progress: float, config: Config) -> Stage:
    size = next(size for size in config.sizes if progress < size.until)
    return Stage(size.crop, size.side, sum(progress >= end for end in config.learn_until))


def rates_at(progress: Tensor, config: Config) -> Tensor:
    """Return (steps, blocks + 1) learning-rate factors for each block and for the head.

    Each factor warms up, then falls linearly to 0 at the point where its block is frozen.
    """
    ends = torch.tensor([*config.learn_until, 1.0])  # the head learns to the last step
    rising: Tensor = (progress / config.warmup).clamp(max=1)
    return rising[:, None] * (1 - progress[:, None] / ends).clamp(min=0)


class Sampler:
    """Draws shuffled epochs. Later epochs skip most of the images that are already learnt.

    An image's "doubt" is the probability that the network gives to its wrong classes.
    """

    def __init__(self, count: int, config: Config, device: str) -> None:
        self.size, self.skipping = config.batch_size, config.skipping
        if count < self.size:
            raise ValueError(f"batch_size is {self.size}; lower it to {count} or less")
        self.mirrors = torch.randint(2, (count,), device=device) * 2.0 - 1
        self.doubts = torch.ones(count, device=device)  # 1 until an image has been seen
        self.waiting = torch.empty(0, dtype=torch.long, device=device)

    def draw(self, progress: float) -> tuple[Tensor, Tensor]:
        """Return a batch's indices and mirror signs. An image is mirrored at every other visit."""
        while len(self.waiting) < self.size:
            self.waiting = torch.cat([self.waiting, self._next_pass(progress)])
        chosen, self.waiting = self.waiting[: self.size], self.waiting[self.size :]
        self.mirrors[chosen] *= -1
        return chosen, self.mirrors[chosen]

    def note(self, chosen: Tensor, doubts: Tensor) -> None:
        """Update the chosen images' moving averages with the doubts of the latest step."""
        before = self.doubts[chosen]
        self.doubts[chosen] = torch.where(before == 1, doubts, before.lerp(doubts, NEWEST))

    def _next_pass(self, progress: float) -> Tensor:
        order = torch.randperm(len(self.doubts), device=self.doubts.device)
        if progress < self.skipping.start:
            return order
        learnt = self.doubts[order] < self.doubts.quantile(self.skipping.easiest)
        return order[~learnt | (torch.rand_like(self.doubts) >= self.skipping.chance)]
