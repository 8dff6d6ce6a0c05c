"""The trained network prepared for export: uint8 pixels in, batch norm folded away."""

import torch
import torch.nn.functional as F
from _common.sprint_network import Layer, Network, normalise
from torch import Tensor, nn


class FoldedLayer(nn.Module):
    """Folds batch norm into the filters. Its scale is positive, so it commutes with pooling."""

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
        # Keep the bias between the pooling and the SiLU. If SiLU directly follows max-pooling,
        # OpenVINO 2026.5 swaps the two in float32 and int8, which is wrong because SiLU is not
        # monotonic.
        return F.silu(
            F.max_pool2d(F.conv2d(x, self.weight, padding=1), 2) + self.bias[:, None, None]
        )


class Folded(nn.Module):
    """Maps uint8 (B, 32, 32, 3) to the logits of `network`, whose layers it replaces in place."""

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
