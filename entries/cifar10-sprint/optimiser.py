"""Muon for the filters and Nesterov's momentum for the rest."""

from collections.abc import Sequence

import torch
from _common.muon import look_ahead, orthogonalised
from _common.sprint_network import Network
from torch import Tensor

from dawnbench.entry import Config


class Optimiser:
    """Takes its learning rates as a tensor and never syncs, so a CUDA graph can capture it."""

    def __init__(self, model: Network, config: Config, dtype: torch.dtype) -> None:
        self.muon, self.sgd, self.dtype = config.muon, config.sgd, dtype
        self.decay = config.sgd.decay * config.batch_size  # the loss is a sum over the batch
        parts = [*(block.parameters() for block in model.blocks), [model.head]]
        learning = [(n, w) for n, part in enumerate(parts) for w in part if w.requires_grad]
        self.parts = [part for part, _ in learning]
        self.weights = [weight for _, weight in learning]
        self.velocities = [torch.zeros_like(weight) for weight in self.weights]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None], rates: Tensor) -> None:
        """`rates` holds the learning-rate factor of each block, and then that of the head."""
        filters, steps = [], []
        state = zip(self.parts, self.weights, self.velocities, gradients, strict=True)
        for part, weight, velocity, gradient in state:
            if gradient is None:  # frozen
                continue
            if weight.ndim == 4:
                filters.append((weight, rates[part]))
                steps.append(look_ahead(gradient, velocity, self.muon.momentum))
            else:
                lr = self.sgd.bias_lr if weight.ndim == 1 else self.sgd.head_lr
                step = look_ahead(lr * gradient + self.decay * weight, velocity, self.sgd.momentum)
                weight.addcmul_(step, rates[part], value=-1)
        steps = orthogonalised(steps, self.muon.rounds, self.dtype)
        for (weight, rate), step in zip(filters, steps, strict=True):
            # Batch norm cancels a filter's norm. With the norm fixed, the learning rate is the
            # angle by which a step turns the filter.
            weight.mul_(len(weight) ** 0.5 / weight.norm())
            weight.addcmul_(step, rate, value=-self.muon.lr)
