"""The network of `cifar10-sprint`: a fixed whitening filter, three blocks and global pooling."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLASSES = 10
MEAN, DEVIATION = 120.7, 64.2  # of CIFAR-10's training pixels
WEIGHTS = "weights.pt"
PATCH = 2 * 2 * 3  # the values in one 2 x 2 RGB patch


def normalise(images: Tensor) -> Tensor:
    """Convert uint8 (B, H, W, 3) to normalised float (B, 3, H, W) in channels-last layout."""
    return ((images.float() - MEAN) / DEVIATION).permute(0, 3, 1, 2)


class Layer(nn.Module):
    """A 3 x 3 convolution, optional 2 x 2 max-pooling, batch norm without a scale, and SiLU."""

    def __init__(self, inputs: int, outputs: int, pools: bool) -> None:
        super().__init__()
        self.pools = pools
        # (outputs, 3, 3, inputs): both the kernels and Muon read this order without a copy.
        weight = (torch.rand(outputs, 3, 3, inputs) * 2 - 1) / (9 * inputs) ** 0.5
        passed = min(inputs, outputs)  # these filters start as the identity
        weight[:passed] = 0
        weight[:passed, 1, 1, :passed] = torch.eye(passed)
        self.weight = nn.Parameter(weight * outputs**0.5 / weight.norm())
        self.norm = nn.BatchNorm2d(outputs, eps=1e-12, momentum=0.2)
        self.norm.weight.requires_grad = False

    def convolve(self, x: Tensor) -> Tensor:
        padding = 1
        if self.pools and x.shape[-1] % 2:
            # Max-pooling would drop the last row and column, so they are not computed.
            x, padding = F.pad(x, (1, 0, 1, 0)), 0
        return F.conv2d(x, self.weight.to(x.dtype).permute(0, 3, 1, 2), padding=padding)

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolve(x)
        return F.silu(self.norm(F.max_pool2d(x, 2) if self.pools else x))


class Block(nn.Module):
    """One pooling layer and `depth - 1` more. If `depth` is 3 or more, those have a shortcut."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.first = Layer(inputs, width, pools=True)
        self.rest = nn.Sequential(*(Layer(width, width, pools=False) for _ in range(depth - 1)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        deeper: Tensor = self.rest(x)
        return x + deeper if len(self.rest) > 1 else deeper


class Network(nn.Module):
    """The head sees `maximum` times each channel's maximum plus `mean` times its mean."""

    whitening: Tensor

    def __init__(
        self, widths: Sequence[int], depths: Sequence[int], maximum: float = 1, mean: float = 0
    ) -> None:
        super().__init__()
        if len(widths) != len(depths):
            raise ValueError(f"depths is {depths}; give one for each of the widths {widths}")
        self.shape = {"widths": list(widths), "depths": list(depths)}
        self.pooling = {"maximum": maximum, "mean": mean}
        self.register_buffer("whitening", torch.randn(2 * PATCH, 2, 2, 3))
        inputs = [2 * PATCH, *widths[:-1]]
        shapes = zip(inputs, widths, depths, strict=True)
        self.blocks = nn.ModuleList(Block(*shape) for shape in shapes)
        self.head = nn.Parameter(torch.randn(CLASSES, widths[-1]))

    def fit_whitening(self, images: Tensor) -> None:
        """Fit the first filter to whiten the 2 x 2 patches of these (B, 3, H, W) images."""
        patches = (
            images.unfold(2, 2, 1).unfold(3, 2, 1).permute(0, 2, 3, 4, 5, 1).reshape(-1, PATCH)
        )
        variances, axes = torch.linalg.eigh((patches.T @ patches / len(patches)).cpu())
        filters = (axes / (variances + 5e-4).sqrt()).T.reshape(PATCH, 2, 2, 3)
        # Both signs are kept, because SiLU suppresses negative values.
        self.whitening.copy_(torch.cat([filters, -filters]))

    def forward(self, images: Tensor, frozen: int = 0) -> Tensor:
        """(B, 3, side, side) to logits. No gradient enters the first `frozen` blocks."""
        x = F.silu(F.conv2d(images, self.whitening.to(images.dtype).permute(0, 3, 1, 2)))
        for index, block in enumerate(self.blocks):  # from 32 pixels: 31, then 15, 7 and 3
            with torch.set_grad_enabled(torch.is_grad_enabled() and index >= frozen):
                x = block(x)
        x = x.flatten(2).to(self.head.dtype)
        features = self.pooling["maximum"] * x.amax(dim=2) + self.pooling["mean"] * x.mean(dim=2)
        return F.linear(features, self.head) / features.shape[1]


def save(model: Network, folder: Path) -> None:
    """Save the weights with the network's arguments, so that another entry can rebuild it."""
    stored = {"shape": model.shape | model.pooling, "state": model.state_dict()}
    torch.save(stored, folder / WEIGHTS)


def restore(folder: Path) -> Network:
    stored = torch.load(folder / WEIGHTS, "cpu", weights_only=True)
    model = Network(**stored["shape"])
    model.load_state_dict(stored["state"])
    return model.eval()
