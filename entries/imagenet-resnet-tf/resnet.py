"""Residual networks for photographs: a stem, four stages of blocks and a linear classifier."""

import keras
import tensorflow as tf
from _common.imagenet import BLOCKS_PER_STAGE, stem_channels
from _common.keras_images import BatchNorm, conv
from keras import layers


def conv_norm_relu(outputs: int, size: int, stride: int = 1) -> list[keras.Layer]:
    return [*conv(outputs, size, stride), BatchNorm(), layers.ReLU()]


class Block(keras.Layer):
    """A shortcut plus a branch: two 3 x 3 convolutions, or a bottleneck of 1, 3 and 1."""

    def __init__(
        self, inputs: int, width: int, stride: int, bottleneck: bool, last_scale: float
    ) -> None:
        super().__init__()
        self.channels = 4 * width if bottleneck else width
        middle = conv_norm_relu(width, 3, stride)
        if bottleneck:  # the stride is on the 3 x 3, which sees every pixel ("v1.5")
            branch = [*conv_norm_relu(width, 1), *middle, *conv(self.channels, 1)]
        else:
            branch = [*middle, *conv(self.channels, 3)]
        self.branch = keras.Sequential([*branch, BatchNorm(last_scale)])
        self.project = None
        if inputs != self.channels:
            self.project = keras.Sequential([*conv(self.channels, 1, stride), BatchNorm()])

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        shortcut = x if self.project is None else self.project(x, training=training)
        return tf.nn.relu(shortcut + self.branch(x, training=training))


def resnet(
    depth: int, classes: int = 1000, zero_branches: bool = False, width: float = 1
) -> keras.Model:
    """Build the published network of this depth, with `width` times its channels.

    With `zero_branches`, each block's last batch norm starts with a scale of 0. The block then
    starts as its shortcut alone, which allows a higher learning rate.
    """
    if depth not in BLOCKS_PER_STAGE:
        raise ValueError(f"depth is {depth}; use 18, 50 or 152")
    channels = stem_channels(width)
    # Zero padding cannot change the max-pooling, because its input has passed a ReLU.
    stem = [*conv_norm_relu(channels, 7, stride=2), layers.ZeroPadding2D(1), layers.MaxPool2D(3, 2)]
    blocks: list[Block] = []
    for stage, count in enumerate(BLOCKS_PER_STAGE[depth]):
        for index in range(count):
            inputs, stride = (
                blocks[-1].channels if blocks else channels,
                2 if stage and not index else 1,
            )
            blocks.append(
                Block(inputs, channels << stage, stride, depth >= 50, 1.0 - zero_branches)
            )
    head = [layers.GlobalAveragePooling2D(), layers.Dense(classes, dtype="float32")]
    return keras.Sequential([keras.Input((None, None, 3)), *stem, *blocks, *head])
