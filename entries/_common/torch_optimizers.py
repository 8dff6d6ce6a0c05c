"""Builds the PyTorch optimiser that the config's `optimizer` block names.

`optimizer.name` is a class of `torch.optim` in any letter case, or our own `muon` or `muon_adam`.
If the run has an asset called `optimizer`, the name is that of a class in this Python file instead.
The block's other keys are the class's keyword arguments, and a key that is null is left out.
"""

import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.optim import SGD, Adam, AdamW, Optimizer, RMSprop

from _common.muon import Muon, MuonAdam
from dawnbench.entry import Training

# A fused optimiser also skips a float16 step that overflowed without waiting for the GPU.
FASTEST_KERNEL = {SGD: "fused", Adam: "fused", AdamW: "fused", RMSprop: "foreach"}


def build_optimizer(run: Training, model: nn.Module, dtype: torch.dtype) -> Optimizer:
    """Build the model's optimiser. `dtype` is the type in which Muon multiplies matrices."""
    options = {key: value for key, value in run.config.optimizer.items() if value is not None}
    name = options.pop("name")
    chosen = find_class(name, run.assets.get("optimizer"))
    if chosen in (Muon, MuonAdam):
        options["dtype"] = dtype
    if chosen in FASTEST_KERNEL and not options.keys() & {"fused", "foreach"}:
        options[FASTEST_KERNEL[chosen]] = True
    check_arguments(chosen, options)
    optimizer = chosen(parameter_groups(model, run.config.get("decay_norms", True)), **options)
    if chosen is SGD:
        # The fused kernel needs all momentum buffers or none, but stochastic depth skips weights.
        for weight in model.parameters():
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return optimizer


def parameter_groups(model: nn.Module, decay_norms: bool) -> list[Any]:
    """Without `decay_norms`, biases and norms' weights form a group without weight decay."""
    weights = list(model.parameters())
    if decay_norms:
        return weights
    return [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]


def find_class(name: str, file: Path | None) -> type[Optimizer]:
    """Find the optimiser in the user's file if there is one, and otherwise in `torch.optim`."""
    if file:
        classes = _optimizers_in(_import_file(file))
    else:  # PyTorch's own Muon refuses convolution filters, so ours takes its place.
        classes = _optimizers_in(torch.optim) | {"Muon": Muon, "muon_adam": MuonAdam}
    in_lower_case = {key.lower(): found for key, found in classes.items()}
    if found := classes.get(name) or in_lower_case.get(str(name).lower()):
        return found
    known = ", ".join(sorted(classes)) or "no subclass of torch.optim.Optimizer"
    where = "the file in assets.optimizer has" if file else "use one of"
    raise ValueError(f"optimizer.name is '{name}'; {where} {known}")


def check_arguments(chosen: type[Optimizer], options: Mapping[str, Any]) -> None:
    """Refuse, in set-up, an optimiser that the config or the training loop cannot call."""
    try:
        inspect.signature(chosen).bind([], **options)
    except TypeError as error:
        raise ValueError(
            f"optimizer {chosen.__name__}: {error}. Remove a key with entry.optimizer.KEY=null, "
            "or add one with +entry.optimizer.KEY=VALUE"
        ) from None
    try:
        inspect.signature(chosen.step).bind(None)
    except TypeError:
        raise ValueError(
            f"optimizer {chosen.__name__} needs a closure, but the trainer computes each batch's "
            "loss only once. Choose an optimiser whose step() takes no arguments"
        ) from None


def _optimizers_in(module: ModuleType) -> dict[str, type[Optimizer]]:
    classes = inspect.getmembers(module, inspect.isclass)
    return {name: c for name, c in classes if issubclass(c, Optimizer) and c is not Optimizer}


def _import_file(path: Path) -> ModuleType:
    """Import a Python file whatever its name is, since a fetched asset may not end in .py."""
    module = sys.modules["user_optimizer"] = ModuleType("user_optimizer")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
