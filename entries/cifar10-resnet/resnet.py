"""Residual networks for 32 x 32 images: a stem, three stages of blocks and a linear classifier."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STEM = 16  # channels
MAXIMUM_SCALE = 0.125  # Maxima are far larger than means, and would make the classifier unstable.


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


def activation(channels: int, kind: Callable[..., nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), kind(inplace=True))


class Block(nn.Module):
    """A shortcut plus a residual branch, which training runs with probability `survival`."""

    branch: nn.Sequential
    survival = 1.0

    def add_branch(self, shortcut: Tensor, x: Tensor) -> Tensor:
        if not self.training or self.survival == 1:
            return shortcut.add(self.branch(x))
        # Stochastic depth: one draw on the CPU for the whole batch, so a dropped branch costs
        # nothing. A surviving one is scaled up here, so that prediction need not scale it down.
        if torch.rand(()) >= self.survival:
            return shortcut
        return shortcut.add(self.branch(x), alpha=1 / self.survival)


class Basic(Block):
    """He et al. 2015, with option A: a shortcut that subsamples and adds zero channels."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride, self.extra = stride, outputs - inputs
        self.branch = nn.Sequential(
            conv(inputs, outputs, 3, stride),
            activation(outputs),
            conv(outputs, outputs, 3),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x
        if self.extra:
            pixels = x.movedim(1, 3)[:, :: self.stride, :: self.stride]  # (B, H, W, channels)
            shortcut = F.pad(pixels, (0, self.extra)).movedim(3, 1)
        return self.add_branch(shortcut, x).relu()


class PreActivated(Block):
    """He et al. 2016: batch norm and ReLU come before the branch, and nothing follows the sum."""

    def __init__(self, inputs: int, outputs: int, stride: int, branch: nn.Sequential) -> None:
        super().__init__()
        self.activation = activation(inputs)
        self.branch = branch
        self.project = conv(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        active = self.activation(x)
        return self.add_branch(x if self.project is None else self.project(active), active)


def bottleneck(inputs: int, outputs: int, stride: int) -> Block:
    narrow = outputs // 4
    branch = nn.Sequential(
        conv(inputs, narrow, 1),
        activation(narrow),
        conv(narrow, narrow, 3, stride),
        activation(narrow),
        conv(narrow, outputs, 1),
    )
    return PreActivated(inputs, outputs, stride, branch)


def wide(inputs: int, outputs: int, stride: int) -> Block:
    branch = nn.Sequential(
        conv(inputs, outputs, 3, stride), activation(outputs), conv(outputs, outputs, 3)
    )
    return PreActivated(inputs, outputs, stride, branch)


class Pooled(Block):
    """Page 2018: a convolution and a max-pooling, then a branch of two convolutions."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        """Every stage halves the size, whatever the `stride`."""
        super().__init__()
        self.pool = nn.Sequential(
            conv(inputs, outputs, 3), nn.MaxPool2d(2), activation(outputs, nn.SiLU)
        )
        self.branch = nn.Sequential(
            conv(outputs, outputs, 3),
            activation(outputs, nn.SiLU),
            conv(outputs, outputs, 3),
            activation(outputs, nn.SiLU),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool(x)
        return self.add_branch(x, x)


class Design(NamedTuple):
    block: Callable[[int, int, int], Block]
    blocks_per_stage: int
    channels: tuple[int, int, int]  # of the stages, each of which is half the size of the last


DESIGNS = {
    8: Design(Basic, 1, (16, 32, 64)),  # the shallowest of its family, for quick studies
    11: Design(Pooled, 1, (64, 192, 320)),
    16: Design(wide, 2, (64, 128, 256)),  # WRN-16-4 of Zagoruyko and Komodakis 2016
    20: Design(Basic, 3, (16, 32, 64)),
    56: Design(Basic, 9, (16, 32, 64)),
    110: Design(Basic, 18, (16, 32, 64)),
    164: Design(bottleneck, 18, (64, 128, 256)),
}


class ResNet(nn.Module):
    """The network of this depth, with `width` times its channels.

    For stochastic depth, the probability that a block runs falls linearly from 1 at the input to
    `last_survival` at the last block.
    """

    def __init__(
        self, depth: int, last_survival: float = 1.0, classes: int = 10, width: float = 1
    ) -> None:
        super().__init__()
        if depth not in DESIGNS:
            raise ValueError(f"depth is {depth}; use one of {', '.join(map(str, DESIGNS))}")
        if width <= 0 or STEM * width % 1:
            raise ValueError(f"width is {width}; use a positive multiple of 1/{STEM}, such as 0.5")
        design, stem = DESIGNS[depth], int(STEM * width)
        blocks, inputs = [], stem
        for stage in range(3):
            for index in range(design.blocks_per_stage):
                outputs = int(design.channels[stage] * width)
                blocks.append(design.block(inputs, outputs, 2 if stage and not index else 1))
                inputs = outputs
        for number, block in enumerate(blocks, start=1):
            block.survival = 1 - (1 - last_survival) * number / len(blocks)

        self.takes_maximum = design.block is Pooled
        if design.block in (Basic, Pooled):
            self.features = nn.Sequential(conv(3, stem, 3), activation(stem), *blocks)
        else:
            self.features = nn.Sequential(conv(3, stem, 3), *blocks, activation(inputs))
        self.classifier = nn.Linear(inputs, classes)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, 32, 32) to (B, classes) logits."""
        # Pool in channels-last order, so that the gradient is channels-last in memory too.
        features = self.features(images).movedim(1, 3)  # (B, H, W, channels)
        pooled = (
            features.amax((1, 2)) * MAXIMUM_SCALE if self.takes_maximum else features.mean((1, 2))
        )
        logits: Tensor = self.classifier(pooled)
        return logits
