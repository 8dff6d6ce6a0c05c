"""Runs the network's layers faster in training on a CPU. They compute the same function."""

from typing import Any

import fourier
import torch
import torch.nn.functional as F
from _common.sprint_network import Layer, Network
from torch import Tensor

LARGEST_SIDE = 16  # On larger maps, with their few channels, the transforms cost what they save.


class MaxPool(torch.autograd.Function):
    """2 x 2 max-pooling of (H, W, ...) that keeps no indices, and overwrites its input in backward.

    Where values tie for the maximum, each gets the whole gradient.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        windows = maps.view(len(maps) // 2, 2, -1, 2, *maps.shape[2:])
        maxima = torch.maximum(*torch.maximum(*windows.unbind(1)).unbind(2))
        context.save_for_backward(windows, maxima)
        return maxima

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        windows, maxima = context.saved_tensors
        spread: Tensor = windows.eq_(maxima[:, None, :, None]).mul_(gradient[:, None, :, None])
        return spread.flatten(2, 3).flatten(0, 1)


class CpuLayer(torch.nn.Module):
    """Takes over a `Layer`'s weights. Its output is (B, C, H, W), stored as (H, W, B, C)."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.weight, self.norm, self.pools = layer.weight, layer.norm, layer.pools
        self.directly = layer.convolve
        # The Fourier transform reads the filters as (3, 3, inputs, outputs).
        self.weight.data = self.weight.data.movedim(0, 3).contiguous().movedim(3, 0)

    def forward(self, x: Tensor) -> Tensor:
        if (side := x.shape[-1]) > LARGEST_SIDE:
            maps = self.directly(x).permute(2, 3, 0, 1)
        else:
            kept = side - side % 2 if self.pools else side
            filters = self.weight.to(x.dtype).movedim(0, 3)
            maps = fourier.convolve(x.permute(2, 3, 0, 1), filters, kept)
        if self.pools:
            maps = MaxPool.apply(maps)  # type: ignore[no-untyped-call]
        pixels = F.silu(self.norm(maps.reshape(-1, len(self.weight), 1, 1)))
        return pixels.view(maps.shape).permute(2, 3, 0, 1)


def use_cpu_layers(model: Network) -> None:
    """Replace the model's layers. Its `state_dict` keeps the same keys and values."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Layer):
            model.set_submodule(name, CpuLayer(layer))
