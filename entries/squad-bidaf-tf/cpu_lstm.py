"""An LSTM for the CPU: TensorFlow's fused forward kernel, and a faster gradient than its own.

Shapes: T steps of B rows with I inputs and H outputs. The four gates are in Keras's order: input,
forget, candidate and output.
"""

from collections.abc import Callable

import tensorflow as tf

Tensors = tuple[tf.Tensor, ...]

# Each of these backpropagates `dy` through an activation with output `y`, in one operation.
sigmoid_slope, tanh_slope = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad


@tf.custom_gradient
def fused_lstm(
    x: tf.Tensor, kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], Tensors]]:
    """(T, B, I) to (T, B, H), with weights of (I, 4H), (H, 4H) and (4H,)."""
    steps, rows, hidden = tf.shape(x, tf.int64)[0], tf.shape(x)[1], recurrent.shape[0]
    zeros, no_peephole = tf.zeros((rows, hidden)), tf.zeros(hidden)
    i, cell, f, o, candidate, squashed, h = tf.raw_ops.BlockLSTMV2(
        seq_len_max=steps,
        x=x,
        cs_prev=zeros,
        h_prev=zeros,
        w=tf.concat([kernel, recurrent], axis=0),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=bias,
    )

    def gradients(from_above: tf.Tensor) -> Tensors:
        """Backpropagate through time. The weights' gradients are matrix products after the loop."""
        transposed = tf.transpose(recurrent)
        old_cell, old_h = (tf.concat([zeros[None], y[:-1]], axis=0) for y in (cell, h))

        def step_back(later: Tensors, now: Tensors) -> Tensors:
            (d_gates, d_cell), (above, i, f, o, candidate, squashed, old_cell) = later, now
            d_h = above + d_gates @ transposed  # (B, H)
            d_cell += tanh_slope(y=squashed, dy=d_h * o)
            each_gate = [
                sigmoid_slope(y=i, dy=d_cell * candidate),
                sigmoid_slope(y=f, dy=d_cell * old_cell),
                tanh_slope(y=candidate, dy=d_cell * i),
                sigmoid_slope(y=o, dy=d_h * squashed),
            ]
            return tf.concat(each_gate, axis=1), d_cell * f

        saved = (from_above, i, f, o, candidate, squashed, old_cell)
        last = (tf.zeros((rows, 4 * hidden)), zeros)
        d_gates, _ = tf.scan(step_back, saved, last, parallel_iterations=1, reverse=True)
        d_gates = flat(d_gates)  # (T * B, 4H)
        return (
            tf.reshape(tf.matmul(d_gates, kernel, transpose_b=True), tf.shape(x)),
            tf.matmul(flat(x), d_gates, transpose_a=True),
            tf.matmul(flat(old_h), d_gates, transpose_a=True),
            tf.reduce_sum(d_gates, axis=0),
        )

    return h, gradients


def flat(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, (-1, x.shape[2]))
