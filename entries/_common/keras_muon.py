"""The Keras twin of `muon.MuonAdam`. Keras's own Muon scales its steps differently."""

from typing import Any

import keras
import tensorflow as tf

from _common.newton_schulz import CUBIC, LINEAR, QUINTIC, is_hidden_matrix


class MuonAdam(keras.optimizers.Adam):
    """Muon for filters and hidden matrices, and Adam for the rest."""

    def __init__(
        self,
        ratio: float,
        momentum: float,
        rounds: int,
        muon_decay: float = 0,
        fixed_norm: bool = False,
        **adam: Any,
    ) -> None:
        super().__init__(**adam)
        self.ratio, self.momentum, self.rounds = ratio, momentum, rounds
        self.muon_decay, self.fixed_norm = muon_decay, fixed_norm

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        if not is_hidden_matrix(variable.shape):
            super().update_step(gradient, variable, learning_rate)
            return
        velocity = self._momentums[self._get_variable_index(variable)]
        moved = self.momentum * velocity + gradient
        self.assign(velocity, moved)
        outputs, rate = variable.shape[-1], self.ratio * learning_rate
        matrix = tf.reshape(gradient + self.momentum * moved, (-1, outputs))
        step = max(1, outputs / matrix.shape[0]) ** 0.5 * orthogonalised(matrix, self.rounds)
        kept = 1 - rate * self.muon_decay
        if self.fixed_norm and len(variable.shape) == 4:
            kept = outputs**0.5 / tf.norm(tf.convert_to_tensor(variable))
        self.assign(variable, kept * variable - rate * tf.reshape(step, variable.shape))


def orthogonalised(step: tf.Tensor, rounds: int) -> tf.Tensor:
    tall = step.shape[0] > step.shape[1]
    x = (tf.transpose(step) if tall else step) / (tf.norm(step) + 1e-7)
    for _ in range(rounds):
        gram = tf.matmul(x, x, transpose_b=True)
        x = LINEAR * x + (CUBIC * gram + QUINTIC * gram @ gram) @ x
    return tf.transpose(x) if tall else x
