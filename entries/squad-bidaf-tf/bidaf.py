"""BiDAF (Seo et al. 2017), from words to the log-probabilities of an answer's start and end.

Shapes: B questions of J tokens, about P passages of T tokens, in W distinct words. D is the width
of a bidirectional layer's output, twice `hidden`.
"""

import keras
import tensorflow as tf
from keras import layers
from lstm import BiLSTM, dropout

from dawnbench.entry import Config

MASKED = -1e4  # This logit is 0 after a softmax, but still finite in float16.


def input_signature(letters: int, glove_dim: int) -> dict[str, tf.TensorSpec]:
    """Describe the model's inputs. Sizes that are None can change without a new trace."""
    return {
        "spellings": tf.TensorSpec((None, letters), tf.uint8),  # (W, letters) UTF-8 bytes
        "vectors": tf.TensorSpec((None, glove_dim), tf.float32),  # (W, glove_dim), never trained
        "forms": tf.TensorSpec((None, 2), tf.int64),  # (W, 2) the word in lower case, and its stem
        "passages": tf.TensorSpec((None, None), tf.int64),  # (P, T) rows of those; 0 is padding
        "questions": tf.TensorSpec((None, None), tf.int64),  # (B, J) likewise
        "passage_of": tf.TensorSpec((None,), tf.int64),  # (B,) each question's row of `passages`
    }


class WordEncoder(keras.Layer):
    """A character CNN beside the GloVe vector, through highway layers."""

    def __init__(self, config: Config, glove_dim: int) -> None:
        super().__init__()
        self.letters = layers.Embedding(256, config.char_dim, keras.initializers.RandomNormal(0, 1))
        self.dropout = dropout(config)
        self.window = config.char_window
        self.filters = layers.Dense(config.char_filters)
        width = config.char_filters + glove_dim
        self.highways = [layers.Dense(2 * width) for _ in range(config.highway_layers)]

    def call(self, spellings: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        letters = self.dropout(self.letters(tf.cast(spellings, tf.int32)))  # (W, letters, char_dim)
        # This convolution is a matrix product, because cuDNN would autotune again for each W.
        places = letters.shape[1] - self.window + 1
        windows = tf.concat([letters[:, i : i + places] for i in range(self.window)], axis=2)
        spelt = tf.nn.relu(tf.reduce_max(self.filters(windows), axis=1))  # (W, char_filters)
        x = tf.concat([spelt, vectors], axis=1)  # (W, width)
        for highway in self.highways:
            gate, candidate = tf.split(highway(x), 2, axis=1)
            x += tf.sigmoid(gate) * (tf.nn.relu(candidate) - x)
        return x


class AttentionFlow(keras.Layer):
    """Attention from passage to question and from question to passage, over one similarity."""

    def __init__(self, width: int, exact_match: bool) -> None:
        super().__init__()
        self.of_product = self.add_weight((width,), keras.initializers.Constant(width**-0.5))
        # These weights start at 1, so matching words attract attention from the first step.
        self.of_match = self.add_weight((2,), "ones") if exact_match else None
        small = keras.initializers.RandomUniform(-(width**-0.5), width**-0.5)
        self.of_passage = self.add_weight((width, 1), small)
        self.of_question = layers.Dense(1, use_bias=False)

    def call(
        self, h: tf.Tensor, u: tf.Tensor, h_real: tf.Tensor, u_real: tf.Tensor, same: tf.Tensor
    ) -> tf.Tensor:
        """Passages h (B, T, D), questions u (B, J, D) and matches (2, B, T, J) to (B, T, 4D)."""
        # The paper's w . [h; u; h * u], without ever building the (B, T, J, 3D) tensor.
        keys = u * self.of_product + self.of_passage[:, 0]
        similarity = tf.matmul(h, keys, transpose_b=True) + self.of_question(u)[:, None, :, 0]
        if self.of_match is not None:
            similarity += same[0] * self.of_match[0] + same[1] * self.of_match[1]
        similarity = tf.where(u_real[:, None], tf.cast(similarity, tf.float32), MASKED)  # (B, T, J)

        u *= tf.cast(u_real[:, :, None], u.dtype)
        asked = tf.cast(tf.nn.softmax(similarity), u.dtype) @ u  # (B, T, D)
        relevance = tf.where(h_real, tf.reduce_max(similarity, axis=2), 2 * MASKED)  # (B, T)
        summary = tf.cast(tf.nn.softmax(relevance), h.dtype)[:, None] @ h  # (B, 1, D)
        return tf.concat([h, asked, h * asked, h * summary], axis=2)


class BiDAF(keras.Model):
    def __init__(self, config: Config, glove_dim: int) -> None:
        super().__init__()
        width = 2 * config.hidden
        flow_width = config.bottleneck or 4 * width
        self.words = WordEncoder(config, glove_dim)
        self.contextual = BiLSTM(config)
        self.attention = AttentionFlow(width, config.exact_match)
        self.bottleneck = layers.Dense(flow_width, "relu") if config.bottleneck else None
        self.matches = layers.Dense(flow_width, use_bias=False) if config.exact_match else None
        self.modelling = [BiLSTM(config), BiLSTM(config)]
        self.residual = config.residual
        self.ending = BiLSTM(config)
        self.dropout = dropout(config)
        # The paper's w . [G; M] for the start and w . [G; M2] for the end, term by term.
        self.from_flow = layers.Dense(2, use_bias=False)
        self.start = layers.Dense(1, use_bias=False)
        self.end = layers.Dense(1, use_bias=False)

    def call(self, batch: dict[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        """Return (B, T, 2) log-probabilities of each token as the answer's start and end."""
        # Each distinct word is encoded once, and each passage once for all its questions.
        passages, questions = batch["passages"], batch["questions"]
        words = self.words(batch["spellings"], batch["vectors"])
        encoded = self.contextual(tf.gather(words, passages), passages > 0)  # (P, T, D)
        tokens = tf.gather(passages, batch["passage_of"])  # (B, T)
        h_real, u_real = tokens > 0, questions > 0
        h = tf.gather(encoded, batch["passage_of"])  # (B, T, D)
        u = self.contextual(tf.gather(words, questions), u_real)  # (B, J, D)

        # Exact-match features depend on the question, so they enter after the shared passage
        # encoding.
        forms = tf.transpose(batch["forms"])
        h_forms, u_forms = tf.gather(forms, tokens, axis=1), tf.gather(forms, questions, axis=1)
        same = tf.cast(h_forms[:, :, :, None] == u_forms[:, :, None], h.dtype)  # (2, B, T, J)
        flow = self.attention(h, u, h_real, u_real, same)  # (B, T, 4D)
        if self.bottleneck is not None:
            flow = self.bottleneck(self.dropout(flow))
        if self.matches is not None:
            flow += self.matches(tf.transpose(tf.reduce_max(same, axis=3), (1, 2, 0)))

        modelled = flow
        for layer in self.modelling:
            output = layer(modelled, h_real)  # (B, T, D)
            has_shortcut = self.residual and modelled.shape[2] == output.shape[2]
            modelled = modelled + output if has_shortcut else output
        ended = self.ending(modelled, h_real)
        ends = [self.start(self.dropout(modelled)), self.end(self.dropout(ended))]
        scores = tf.cast(tf.concat(ends, axis=2) + self.from_flow(self.dropout(flow)), tf.float32)
        return tf.nn.log_softmax(tf.where(h_real[:, :, None], scores, MASKED), axis=1)


def span_loss(log_p: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
    """Return the negative log-likelihood of picking any correct span.

    `answers` is (B, K, 2) first and last tokens, padded with -1.
    """
    first, last = tf.unstack(tf.maximum(answers, 0), axis=2)  # (B, K) each
    start, end = tf.unstack(log_p, axis=2)  # (B, T) each
    each = tf.gather(start, first, batch_dims=1) + tf.gather(end, last, batch_dims=1)
    return -tf.reduce_mean(tf.reduce_logsumexp(tf.where(answers[:, :, 0] < 0, MASKED, each), 1))
