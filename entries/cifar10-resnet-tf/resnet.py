"""Residual networks for 32 x 32 images: a stem, three stages of blocks and a linear classifier."""

import keras
import tensorflow as tf
from _common.keras_images import BatchNorm, conv
from keras import layers

STEM = 16  # channels
MAXIMUM_SCALE = 0.125  # Maxima are far larger than means, and would make the classifier unstable.


def activation(kind: str = "relu") -> list[keras.Layer]:
    return [BatchNorm(), layers.Activation(kind)]


class Block(keras.Layer):
    """A shortcut plus a residual branch, which training runs with probability `survival`."""

    def __init__(self, survival: float) -> None:
        super().__init__()
        self.survival = survival
        self.seeds = keras.random.SeedGenerator() if survival < 1 else None

    def add_branch(self, shortcut: tf.Tensor, x: tf.Tensor, training: bool) -> tf.Tensor:
        if not training or self.survival == 1:
            return shortcut + self.branch(x, training=training)
        # Stochastic depth: one draw for the whole batch, so a dropped branch is not computed. A
        # surviving one is scaled up here, so that prediction need not scale it down.
        return tf.cond(
            keras.random.uniform((), seed=self.seeds) < self.survival,
            lambda: shortcut + self.branch(x, training=True) / self.survival,
            lambda: shortcut,
        )


class Basic(Block):
    """He et al. 2015, with option A: a shortcut that subsamples and adds zero channels."""

    def __init__(self, inputs: int, outputs: int, stride: int, survival: float) -> None:
        super().__init__(survival)
        self.stride, self.extra = stride, outputs - inputs
        self.branch = keras.Sequential(
            [*conv(outputs, 3, stride), *activation(), *conv(outputs, 3), BatchNorm()]
        )

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        shortcut = x
        if self.extra:
            pixels = x[:, :: self.stride, :: self.stride]
            shortcut = tf.pad(pixels, [(0, 0), (0, 0), (0, 0), (0, self.extra)])
        return tf.nn.relu(self.add_branch(shortcut, x, training))


class Wide(Block):
    """He et al. 2016: batch norm and ReLU come before the branch, and nothing follows the sum."""

    def __init__(self, inputs: int, outputs: int, stride: int, survival: float) -> None:
        super().__init__(survival)
        self.norm = BatchNorm()
        self.branch = keras.Sequential(self.branch_layers(outputs, stride))
        self.project = conv(outputs, 1, stride)[0] if inputs != outputs else None

    def branch_layers(self, outputs: int, stride: int) -> list[keras.Layer]:
        return [*conv(outputs, 3, stride), *activation(), *conv(outputs, 3)]

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        active = tf.nn.relu(self.norm(x, training=training))
        shortcut = x if self.project is None else self.project(active)
        return self.add_branch(shortcut, active, training)


class Bottleneck(Wide):
    """A pre-activation block whose 3 x 3 convolution has a quarter of the channels."""

    def branch_layers(self, outputs: int, stride: int) -> list[keras.Layer]:
        narrow = [*conv(outputs // 4, 1), *activation(), *conv(outputs // 4, 3, stride)]
        return [*narrow, *activation(), *conv(outputs, 1)]


class Pooled(Block):
    """Page 2018: a convolution and a max-pooling, then a branch of two convolutions."""

    def __init__(self, inputs: int, outputs: int, stride: int, survival: float) -> None:
        """Every stage halves the size, whatever the `stride`."""
        super().__init__(survival)
        self.pool = keras.Sequential([*conv(outputs, 3), layers.MaxPool2D(2), *activation("silu")])
        self.branch = keras.Sequential(
            [*conv(outputs, 3), *activation("silu"), *conv(outputs, 3), *activation("silu")]
        )

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self.pool(x, training=training)
        return self.add_branch(x, x, training)


# By depth: the block, the blocks in each stage, and the stages' channels.
DESIGNS: dict[int, tuple[type[Basic | Wide | Pooled], int, tuple[int, int, int]]] = {
    8: (Basic, 1, (16, 32, 64)),  # the shallowest of its family, for quick studies
    11: (Pooled, 1, (64, 192, 320)),
    16: (Wide, 2, (64, 128, 256)),  # WRN-16-4 of Zagoruyko and Komodakis 2016
    20: (Basic, 3, (16, 32, 64)),
    56: (Basic, 9, (16, 32, 64)),
    110: (Basic, 18, (16, 32, 64)),
    164: (Bottleneck, 18, (64, 128, 256)),
}


def resnet(
    depth: int, last_survival: float = 1.0, classes: int = 10, width: float = 1
) -> keras.Model:
    """Build the network of this depth, with `width` times its channels.

    For stochastic depth, the probability that a block runs falls linearly from 1 at the input to
    `last_survival` at the last block.
    """
    if depth not in DESIGNS:
        raise ValueError(f"depth is {depth}; use one of {', '.join(map(str, DESIGNS))}")
    if width <= 0 or STEM * width % 1:
        raise ValueError(f"width is {width}; use a positive multiple of 1/{STEM}, such as 0.5")
    block, per_stage, channels = DESIGNS[depth]
    stem = int(STEM * width)
    blocks, inputs = [], stem
    for number in range(3 * per_stage):
        stage, index = divmod(number, per_stage)
        survival = 1 - (1 - last_survival) * (number + 1) / (3 * per_stage)
        outputs = int(channels[stage] * width)
        blocks.append(block(inputs, outputs, 2 if stage and not index else 1, survival))
        inputs = outputs
    body = [*activation(), *blocks] if block in (Basic, Pooled) else [*blocks, *activation()]
    pool = [layers.GlobalAveragePooling2D()]
    if block is Pooled:
        pool = [layers.GlobalMaxPooling2D(), layers.Rescaling(MAXIMUM_SCALE)]
    head = [*pool, layers.Dense(classes, dtype="float32")]
    return keras.Sequential([keras.Input((32, 32, 3)), *conv(stem, 3), *body, *head])
