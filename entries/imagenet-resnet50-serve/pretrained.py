"""A bottleneck ResNet for inference, built from the tensors of a Hugging Face checkpoint."""

from collections.abc import Mapping
from itertools import count, takewhile

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

Weights = Mapping[str, Tensor]
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # preprocessor_config.json
STEM, BLOCK = "resnet.embedder.embedder", "resnet.encoder.stages.{}.layers.{}"
NORM = ("running_mean", "running_var", "weight", "bias")


def convolution(weights: Weights, name: str, stride: int = 1) -> nn.Conv2d:
    """The named convolution, with its batch norm folded in."""
    kernel = weights[f"{name}.convolution.weight"]
    mean, variance, scale, shift = (weights[f"{name}.normalization.{part}"] for part in NORM)
    outputs, inputs, size, _ = kernel.shape
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2)
    conv.weight, conv.bias = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-5, scale, shift)
    return conv


class Bottleneck(nn.Module):
    def __init__(self, weights: Weights, name: str, first: bool, stride: int) -> None:
        super().__init__()
        self.narrow = convolution(weights, f"{name}.layer.0")
        self.look = convolution(weights, f"{name}.layer.1", stride)
        self.widen = convolution(weights, f"{name}.layer.2")
        self.skip = convolution(weights, f"{name}.shortcut", stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.widen(self.look(self.narrow(x).relu()).relu()) + self.skip(x))


class Classifier(nn.Module):
    """A ResNet whose depth and widths are read from the checkpoint's tensors."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(MEAN).view(3, 1, 1))
        self.scale = nn.Buffer(1 / 255 / torch.tensor(DEVIATION).view(3, 1, 1))
        self.body = nn.Sequential(convolution(weights, STEM, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        for stage in range(4):
            names = (BLOCK.format(stage, number) for number in count())
            present = takewhile(lambda name: f"{name}.layer.0.convolution.weight" in weights, names)
            for number, name in enumerate(present):
                first = number == 0
                self.body.append(Bottleneck(weights, name, first, 2 if first and stage else 1))
        classes, channels = weights["classifier.1.weight"].shape
        self.head = nn.Linear(channels, classes)
        self.head.load_state_dict({p: weights[f"classifier.1.{p}"] for p in ("weight", "bias")})

    def forward(self, images: Tensor) -> Tensor:
        """uint8 (B, S, S, 3) to (B, classes) logits."""
        pixels = (images.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) * self.scale
        features = self.body(pixels)  # (B, channels, S / 32, S / 32)
        logits: Tensor = self.head(nn.functional.adaptive_avg_pool2d(features, 1).flatten(1))
        return logits


def made_up_weights(width: int = 8, classes: int = 1000) -> Weights:
    """Make random weights for a tiny network, with the checkpoint's names, for smoke runs."""
    random = torch.Generator().manual_seed(0)
    layers = ["layer.0", "layer.1", "layer.2", "shortcut"]
    names = [STEM] + [f"{BLOCK.format(stage, 0)}.{layer}" for stage in range(4) for layer in layers]
    weights = {
        "classifier.1.weight": torch.randn(classes, width, generator=random),
        "classifier.1.bias": torch.zeros(classes),
    }
    for name in names:
        inputs, size = (3, 7) if name == STEM else (width, 3 if name.endswith(".1") else 1)
        kernel = torch.randn(width, inputs, size, size, generator=random) / size / inputs**0.5
        weights[f"{name}.convolution.weight"] = kernel
        for part in NORM:
            weights[f"{name}.normalization.{part}"] = 0.5 + torch.rand(width, generator=random)
    return weights
