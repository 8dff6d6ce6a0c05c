"""Muon for the filters and Nesterov's momentum for the rest."""

from collections.abc import Sequence

import torch
from _common.muon import look_ahead
from _common.newton_schulz import CUBIC, LINEAR, QUINTIC
from _common.sprint_network import Network
from torch import Tensor

from dawnbench.entry import Config


def orthogonalised(step: Tensor, rounds: int, dtype: torch.dtype) -> Tensor:
    """Muon's Newton-Schulz iteration on (inputs, outputs), with far more inputs than outputs.

    Two rounds at a time need only the small Gram matrix, which halves the large products. More
    at a time would amplify its rounding in bfloat16.
    """
    x: Tensor = (step / (step.norm() + 1e-7)).to(dtype)
    identity = torch.eye(x.shape[1], dtype=dtype, device=x.device)

    def polynomial(gram: Tensor) -> Tensor:
        return torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC).add_(identity, alpha=LINEAR)

    for done in range(0, rounds, 2):
        gram = x.T @ x
        # The Gram matrix's norm bounds the singular values more tightly than that of x.
        bound = gram.norm() + 1e-7 if done == 0 else 1
        factor = polynomial(gram := gram / bound)
        if done + 1 < rounds:
            factor = factor @ polynomial(factor @ gram @ factor)
        x = x @ (factor / bound**0.5)
    return x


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
        state = zip(self.parts, self.weights, self.velocities, gradients, strict=True)
        for part, weight, velocity, gradient in state:
            if gradient is None:  # frozen
                continue
            if weight.ndim == 4:
                step = look_ahead(gradient, velocity, self.muon.momentum).flatten(1).T
                step = orthogonalised(step, self.muon.rounds, self.dtype).T.view_as(weight)
                # Batch norm cancels a filter's norm. With the norm fixed, the learning rate is the
                # angle by which a step turns the filter.
                weight.mul_(weight.square().sum(dim=(1, 2, 3), keepdim=True).rsqrt())
                weight.addcmul_(step, rates[part], value=-self.muon.lr)
            else:
                lr = self.sgd.bias_lr if weight.ndim == 1 else self.sgd.head_lr
                step = look_ahead(lr * gradient + self.decay * weight, velocity, self.sgd.momentum)
                weight.addcmul_(step, rates[part], value=-1)
