"""The network of `cifar10-sprint`: a fixed whitening filter, three blocks and a global maximum."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLASSES = 10
MEAN, DEVIATION = 120.7, 64.2  # of CIFAR-10's training pixels
WEIGHTS = "weights.pt"
SMALL_SIDE = 6
PATCH = 2 * 2 * 3  # the values in one 2 x 2 RGB patch


def normalise(images: Tensor) -> Tensor:
    """Convert uint8 (B, H, W, 3) to normalised float (B, 3, H, W) in channels-last layout."""
    return ((images.float() - MEAN) / DEVIATION).permute(0, 3, 1, 2)


class SmallConvolution(torch.autograd.Function):
    """A 3 x 3 convolution whose weight gradient is one matrix product.

    On maps this small, a CPU does that up to three times as fast as its convolution kernel.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, padding: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.padding = padding
        return F.conv2d(x, weight, padding=padding)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, weight), padding = context.saved_tensors, context.padding
        padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, *[padding] * 4))  # (B, H, W, inputs)
        windows = padded.unfold(1, 3, 1).unfold(2, 3, 1).permute(0, 1, 2, 4, 5, 3).flatten(3)
        by_weight = gradient.permute(0, 2, 3, 1).flatten(0, 2).T @ windows.flatten(0, 2)
        by_x = None
        if context.needs_input_grad[0]:
            by_x = F.conv_transpose2d(gradient, weight, padding=padding)
        return by_x, by_weight.view(len(weight), 3, 3, -1).permute(0, 3, 1, 2), None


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

    def forward(self, x: Tensor) -> Tensor:
        padding = 1
        if self.pools and x.shape[-1] % 2:
            # Max-pooling would drop the last row and column, so they are not computed.
            x, padding = F.pad(x, (1, 0, 1, 0)), 0
        weight = self.weight.to(x.dtype).permute(0, 3, 1, 2)
        if self.training and x.is_cpu and x.shape[-1] <= SMALL_SIDE:
            x = SmallConvolution.apply(x, weight, padding)  # type: ignore[no-untyped-call]
        else:
            x = F.conv2d(x, weight, padding=padding)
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
    whitening: Tensor

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        if len(widths) != len(depths):
            raise ValueError(f"depths is {depths}; give one for each of the widths {widths}")
        self.shape = {"widths": list(widths), "depths": list(depths)}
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
        features = x.flatten(2).max(dim=2).values.to(self.head.dtype)
        return F.linear(features, self.head) / features.shape[1]


def save(model: Network, folder: Path) -> None:
    """Save the weights with the widths and depths, so that another entry can rebuild the model."""
    torch.save({"shape": model.shape, "state": model.state_dict()}, folder / WEIGHTS)


def restore(folder: Path) -> Network:
    stored = torch.load(folder / WEIGHTS, "cpu", weights_only=True)
    model = Network(**stored["shape"])
    model.load_state_dict(stored["state"])
    return model.eval()
