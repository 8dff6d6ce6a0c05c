"""The trained network as the engines want it: from pixels to logits, without batch norm."""

import torch
import torch.nn.functional as F
from _common.sprint_network import Layer, Network, normalise
from torch import Tensor, nn


class FoldedLayer(nn.Module):
    """Batch norm's scale is positive, so it can pass the maximum and join the filters."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        norm, self.pools = layer.norm, layer.pools
        assert norm.running_mean is not None and norm.running_var is not None
        scale = (norm.running_var + norm.eps).rsqrt()
        self.weight = nn.Parameter(layer.weight.permute(0, 3, 1, 2) * scale[:, None, None, None])
        self.bias = nn.Parameter(norm.bias - norm.running_mean * scale)

    def forward(self, x: Tensor) -> Tensor:
        if not self.pools:
            return F.silu(F.conv2d(x, self.weight, self.bias, padding=1))
        # The bias must come between. OpenVINO 2026.5 swaps a maximum and a SiLU that follows it at
        # once, in float32 and int8, which is wrong: SiLU falls before it rises.
        return F.silu(
            F.max_pool2d(F.conv2d(x, self.weight, padding=1), 2) + self.bias[:, None, None]
        )


class Folded(nn.Module):
    """uint8 (B, 32, 32, 3) to the logits that `network`, which it takes over, would give."""

    @torch.no_grad()
    def __init__(self, network: Network) -> None:
        super().__init__()
        for name, layer in list(network.named_modules()):
            if isinstance(layer, Layer):
                network.set_submodule(name, FoldedLayer(layer))
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(normalise(images).to(self.network.head.dtype))
        return logits
