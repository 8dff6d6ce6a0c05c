"""Residual networks for photographs: a stem, four stages of blocks and a linear classifier."""

from _common.imagenet import BLOCKS_PER_STAGE, stem_channels
from torch import Tensor, nn


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, scale: float = 1.0
) -> nn.Sequential:
    """A convolution, then a batch norm whose weights start at `scale`."""
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    norm = nn.BatchNorm2d(outputs)
    nn.init.constant_(norm.weight, scale)
    return nn.Sequential(conv, norm)


class Block(nn.Module):
    """A shortcut plus a branch: two 3 x 3 convolutions, or a bottleneck of 1, 3 and 1."""

    def __init__(
        self, inputs: int, width: int, stride: int, bottleneck: bool, last_scale: float
    ) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        relu = nn.ReLU(inplace=True)
        if bottleneck:  # the stride is on the 3 x 3, which sees every pixel ("v1.5")
            layers = [conv_norm(inputs, width, 1), relu, conv_norm(width, width, 3, stride), relu]
        else:
            layers = [conv_norm(inputs, width, 3, stride), relu]
        last = conv_norm(width, self.outputs, 1 if bottleneck else 3, scale=last_scale)
        self.branch = nn.Sequential(*layers, last)
        same_shape = inputs == self.outputs
        self.shortcut = nn.Identity() if same_shape else conv_norm(inputs, self.outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.branch(x) + self.shortcut(x)
        return total.relu_()


class ResNet(nn.Module):
    """The published network of this depth, with `width` times its channels.

    With `zero_branches`, each block's last batch norm starts with a scale of 0. The block then
    starts as its shortcut alone, which allows a higher learning rate.
    """

    def __init__(
        self, depth: int, classes: int = 1000, zero_branches: bool = False, width: float = 1
    ) -> None:
        super().__init__()
        if depth not in BLOCKS_PER_STAGE:
            raise ValueError(f"depth is {depth}; use 18, 50 or 152")
        stem = stem_channels(width)
        blocks, channels = [], stem
        for stage, count in enumerate(BLOCKS_PER_STAGE[depth]):
            for stride in [2 if stage else 1] + [1] * (count - 1):
                block = Block(channels, stem << stage, stride, depth >= 50, 1.0 - zero_branches)
                blocks.append(block)
                channels = block.outputs
        self.stem = nn.Sequential(
            conv_norm(3, stem, 7, stride=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)
        )
        self.blocks = nn.Sequential(*blocks)
        self.classifier = nn.Linear(channels, classes)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, S, S) to (B, classes) logits, for any size S."""
        features = self.blocks(self.stem(images))  # (B, channels, S / 32, S / 32)
        logits: Tensor = self.classifier(features.movedim(1, 3).mean(dim=(1, 2)))
        return logits
