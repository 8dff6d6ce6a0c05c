"""The Muon optimiser (Jordan et al. 2024): momentum with orthogonalised updates."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from _common.newton_schulz import CUBIC, LINEAR, QUINTIC, is_hidden_matrix

ROUNDS = 5


def look_ahead(gradient: Tensor, velocity: Tensor, momentum: float) -> Tensor:
    """Update the momentum buffer, and return the Nesterov step. This overwrites `gradient`."""
    return gradient.add_(velocity.mul_(momentum).add_(gradient), alpha=momentum)


def orthogonalised(steps: Sequence[Tensor], rounds: int, dtype: torch.dtype) -> list[Tensor]:
    """Orthogonalise each tensor, viewed as a matrix with one row for each output channel.

    This runs `rounds` Newton-Schulz iterations in `dtype`, batched over tensors of the same shape.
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
        settings = {"lr": lr, "other": other_lr / lr, "momentum": momentum}
        super().__init__(weights, settings | {"weight_decay": weight_decay})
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
                # The decay is scaled to match its long-run effect under SGD with this momentum.
                weight.mul_(1 - other_lr * group["weight_decay"] / (1 - momentum))
                if weight.ndim == 4:
                    filters[weight] = step
                else:
                    weight.sub_(step, alpha=other_lr)
            steps = orthogonalised(list(filters.values()), ROUNDS, self.dtype)
            for weight, step in zip(filters, steps, strict=True):
                weight.sub_(step, alpha=group["lr"])


class MuonAdam(torch.optim.Adam):
    """Muon for convolution filters and hidden matrices, such as an LSTM's, and Adam for the rest.

    Muon's rate is `ratio` times Adam's `lr`. `muon_decay` is decoupled, as in AdamW, while
    `weight_decay` is added to the gradient. `fixed_norm` suits filters that a batch norm follows,
    which cancels their norm: each is kept at an average length of 1, so that Muon's rate is the
    angle by which a step turns it.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        dtype: torch.dtype,
        lr: float,
        ratio: float,
        momentum: float,
        rounds: int,
        muon_decay: float = 0,
        fixed_norm: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(weights, lr, betas, eps, weight_decay, fused=True)
        self.dtype, self.ratio, self.momentum, self.rounds = dtype, ratio, momentum, rounds
        self.muon_decay, self.fixed_norm = muon_decay, fixed_norm

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            hidden = [
                w for w in group["params"] if w.grad is not None and is_hidden_matrix(w.shape)
            ]
            steps = [self._look_ahead(weight, group["weight_decay"]) for weight in hidden]
            rate = group["lr"] * self.ratio
            if (overflowed := getattr(self, "found_inf", None)) is not None:
                rate = rate * (1 - overflowed.sign())
            for weight, step in zip(
                hidden, orthogonalised(steps, self.rounds, self.dtype), strict=True
            ):
                outputs, inputs = len(weight), weight[0].numel()
                if self.fixed_norm and weight.ndim == 4:
                    weight.mul_(outputs**0.5 / weight.norm())
                elif self.muon_decay:
                    weight.mul_(1 - rate * self.muon_decay)
                weight.sub_(step.to(weight.dtype).mul_(rate * max(1, outputs / inputs) ** 0.5))
        super().step()

    def _look_ahead(self, weight: Tensor, decay: float) -> Tensor:
        """Take the weight's gradient away, so that Adam passes over it, and return its step."""
        if not (state := self.state[weight]):  # Adam loads only states that have a step.
            state |= {"step": torch.zeros(()), "velocity": torch.zeros_like(weight)}
        gradient, weight.grad = weight.grad, None
        assert gradient is not None
        # In float16, a fused optimiser is left to unscale, and to drop what has overflowed.
        if (scale := getattr(self, "grad_scale", None)) is not None:
            gradient /= scale
        gradient.add_(weight, alpha=decay)
        if (overflowed := getattr(self, "found_inf", None)) is not None:
            gradient.masked_fill_(overflowed > 0, 0)
        return look_ahead(gradient, state["velocity"], self.momentum)
