"""The Keras twin of `muon.MuonAdam`. Keras's own Muon scales its steps differently."""

from typing import Any

import keras
import tensorflow as tf

from _common.newton_schulz import CUBIC, LINEAR, QUINTIC, is_hidden_matrix


class MuonAdam(keras.optimizers.Adam):
    """Muon at `ratio` times the learning rate for hidden matrices, and Adam for the rest."""

    def __init__(
        self, ratio: float, momentum: float, rounds: int, muon_decay: float = 0, **adam: Any
    ) -> None:
        super().__init__(**adam)
        self.ratio, self.momentum, self.rounds = ratio, momentum, rounds
        self.muon_decay = muon_decay

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        if not is_hidden_matrix(variable.shape):
            super().update_step(gradient, variable, learning_rate)
            return
        velocity = self._momentums[self._get_variable_index(variable)]
        moved = self.momentum * velocity + gradient
        self.assign(velocity, moved)
        step = orthogonalised(gradient + self.momentum * moved, self.rounds)
        inputs, outputs = variable.shape
        step = max(1, outputs / inputs) ** 0.5 * step + self.muon_decay * variable
        self.assign_sub(variable, self.ratio * learning_rate * step)


def orthogonalised(step: tf.Tensor, rounds: int) -> tf.Tensor:
    tall = step.shape[0] > step.shape[1]
    x = (tf.transpose(step) if tall else step) / (tf.norm(step) + 1e-7)
    for _ in range(rounds):
        gram = tf.matmul(x, x, transpose_b=True)
        x = LINEAR * x + (CUBIC * gram + QUINTIC * gram @ gram) @ x
    return tf.transpose(x) if tall else x
