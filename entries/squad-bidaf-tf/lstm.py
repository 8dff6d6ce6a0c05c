"""Recurrent layers over padded rows, in a fused kernel on either kind of device."""

import keras
import tensorflow as tf
from cpu_lstm import fused_lstm
from keras import layers

from dawnbench.entry import Config


def dropout(config: Config) -> keras.Layer:
    """Dropout on (rows, steps, features). When locked, all steps of a row share one mask."""
    return layers.Dropout(config.dropout, (None, 1, None) if config.locked_dropout else None)


class LSTM(layers.LSTM):
    """An LSTM that runs in cuDNN on a GPU, and in TensorFlow's fused kernel on a CPU."""

    def __init__(self, hidden: int) -> None:
        self.on_gpu = bool(tf.config.get_visible_devices("GPU"))
        # By default Keras silently falls back from cuDNN to a slow loop; `use_cudnn` makes that an
        # error. The CPU's kernel has no bfloat16.
        options = {"use_cudnn": True} if self.on_gpu else {"dtype": "float32"}
        super().__init__(hidden, return_sequences=True, **options)

    def call(self, sequences: tf.Tensor, initial_state: None = None) -> tf.Tensor:
        """(rows, steps, inputs) to (rows, steps, hidden), always from a state of zeros."""
        if self.on_gpu:
            return super().call(sequences)
        weights = (self.cell.kernel, self.cell.recurrent_kernel, self.cell.bias)
        h = fused_lstm(tf.transpose(sequences, (1, 0, 2)), *map(tf.convert_to_tensor, weights))
        return tf.transpose(h, (1, 0, 2))


class BiLSTM(keras.Layer):
    """A bidirectional LSTM whose outputs do not depend on the padding.

    The backward direction is a second forward LSTM over each row reversed in place, its padding
    still last. So neither needs a mask.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dropout = dropout(config)
        self.ahead, self.back = LSTM(config.hidden), LSTM(config.hidden)

    def call(self, x: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        """(rows, steps, inputs) to (rows, steps, D). `real` is (rows, steps), false on padding."""
        lengths = tf.math.count_nonzero(real, axis=1)
        x = self.dropout(x)
        back = self.back(tf.reverse_sequence(x, lengths, seq_axis=1))
        both = tf.concat([self.ahead(x), tf.reverse_sequence(back, lengths, seq_axis=1)], axis=2)
        return tf.cast(both, x.dtype)
