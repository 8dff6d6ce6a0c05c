"""Muon (Jordan et al. 2024): momentum whose step has about the same length in every direction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

# Of the odd polynomial that each round applies to the singular values. It is steep at zero, and
# leaves them near 1 rather than at it.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
ROUNDS = 5


def look_ahead(gradient: Tensor, velocity: Tensor, momentum: float) -> Tensor:
    """Update the velocity, and give Nesterov's step in the gradient's own memory."""
    return gradient.add_(velocity.mul_(momentum).add_(gradient), alpha=momentum)


def orthogonalised(steps: Sequence[Tensor], rounds: int, dtype: torch.dtype) -> list[Tensor]:
    """Each tensor, as a matrix with a row for each output, with its singular values moved to 1.

    These are Newton-Schulz rounds, in `dtype`. Tensors of one shape go through them as one batch.
    """
    alike = defaultdict(list)
    for index, step in enumerate(steps):
        alike[step.shape].append(index)
    done: dict[int, Tensor] = {}
    for shape, indices in alike.items():
        x = torch.stack([steps[index] for index in indices]).flatten(2)  # (count, outputs, inputs)
        x = (x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)).to(dtype)
        tall = x.shape[1] > x.shape[2]
        x = x.mT if tall else x
        for _ in range(rounds):
            gram = x @ x.mT
            mix = torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
            x = torch.baddbmm(x, mix, x, beta=LINEAR)
        done.update(zip(indices, (x.mT if tall else x).reshape(-1, *shape), strict=True))
    return [done[index] for index in range(len(steps))]


class Muon(torch.optim.Optimizer):
    """Muon at `lr` for convolution filters, and Nesterov's momentum at `other_lr` for the rest.

    A schedule that scales a group's `lr` scales both rates.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        dtype: torch.dtype,
        lr: float,
        other_lr: float,
        momentum: float,
        weight_decay: float = 0,
    ) -> None:
        settings = {"lr": lr, "other": other_lr / lr, "momentum": momentum, "decay": weight_decay}
        super().__init__(weights, settings)
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            momentum, other_lr = group["momentum"], group["lr"] * group["other"]
            filters = {}
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if "velocity" not in (state := self.state[weight]):
                    state["velocity"] = torch.zeros_like(weight)
                step = look_ahead(weight.grad, state["velocity"], momentum)
                # Every weight decays as fast as it would under momentum alone.
                weight.mul_(1 - other_lr * group["decay"] / (1 - momentum))
                if weight.ndim == 4:
                    filters[weight] = step
                else:
                    weight.sub_(step, alpha=other_lr)
            steps = orthogonalised(list(filters.values()), ROUNDS, self.dtype)
            for weight, step in zip(filters, steps, strict=True):
                weight.sub_(step, alpha=group["lr"])
