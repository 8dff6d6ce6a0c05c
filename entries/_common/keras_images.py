"""Layers, batch order, loss and prediction for the Keras image classifiers."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray


def conv(outputs: int, size: int, stride: int = 1) -> list[keras.Layer]:
    """Build a convolution with symmetric padding. With a stride, Keras's "same" is asymmetric."""
    he = keras.initializers.VarianceScaling(2, "fan_out", "untruncated_normal")
    padding = "same" if stride == 1 else "valid"
    layer = layers.Conv2D(outputs, size, stride, padding, use_bias=False, kernel_initializer=he)
    return [layers.ZeroPadding2D(size // 2), layer] if stride > 1 and size > 1 else [layer]


class BatchNorm(layers.BatchNormalization):
    """Batch norm in TensorFlow's fused kernel. Keras's own takes many passes over the batch."""

    def __init__(self, scale: float = 1.0) -> None:
        start = keras.initializers.Constant(scale)
        super().__init__(momentum=0.9, epsilon=1e-5, gamma_initializer=start)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            x,
            *(weight.value for weight in self.weights),  # scale, offset, mean and variance
            epsilon=self.epsilon,
            is_training=bool(training),
            exponential_avg_factor=1 - self.momentum,
        )
        if training:
            self.moving_mean.assign(mean)
            self.moving_variance.assign(variance)
        return y


def shuffled_batches(count: int, size: int, seed: int, steps: range) -> tf.data.Dataset:
    """Yield (step, indices of its batch) for `steps`. Each epoch drops its incomplete batch."""

    def batches_of(epoch: tf.Tensor) -> tf.data.Dataset:
        key = tf.random.fold_in(tf.constant([seed, -1], tf.int64), epoch)
        order = tf.random.experimental.stateless_shuffle(tf.range(count), key)
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order[count % size :], (-1, size)))

    endless = tf.data.Dataset.counter().flat_map(batches_of).enumerate()
    return endless.skip(steps.start).take(len(steps))


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor, smoothing: float) -> tf.Tensor:
    """Return the mean cross-entropy of (B, classes) logits and (B,) labels."""
    classes = logits.shape[1]
    wanted = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, logits))


def classifier(
    logits_of: Callable[[tf.Tensor], tf.Tensor], size: int, mirrored: bool, at_once: int
) -> Callable[[NDArray[np.uint8]], NDArray[np.float32]]:
    """Trace a function from (B, size, size, 3) images to (B, classes) logits, for any B.

    It runs `at_once` images at a time. With `mirrored`, it adds the logits of each mirror image.
    """

    def of_views(images: tf.Tensor) -> tf.Tensor:
        if not mirrored:
            return logits_of(images)
        return tf.add(*tf.split(logits_of(tf.concat([images, tf.reverse(images, [2])], 0)), 2))

    any_batch = tf.TensorSpec((None, size, size, 3), tf.uint8)
    traced = tf.function(of_views, autograph=False).get_concrete_function(any_batch)
    return lambda images: np.concatenate(
        [traced(tf.constant(images[i : i + at_once])) for i in range(0, len(images), at_once)]
    )
