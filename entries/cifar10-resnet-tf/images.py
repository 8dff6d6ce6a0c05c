"""Normalises and augments a whole batch at once. The same seed gives the same result."""

import tensorflow as tf

# These are over all three channels of CIFAR-10. Batch norm makes per-channel values needless.
MEAN, DEVIATION = 120.7, 64.2


def normalise(images: tf.Tensor) -> tf.Tensor:
    """uint8 (B, H, W, 3) to float."""
    return (tf.cast(images, tf.float32) - MEAN) / DEVIATION


def random_lines(images: tf.Tensor, offsets: int, seed: tf.Tensor) -> tf.Tensor:
    """Return (2, B, H) row and column indices, shifted for each image by 0 to `offsets` - 1."""
    count, size = images.shape[:2]
    return tf.range(size) + tf.random.stateless_uniform((2, count, 1), seed, 0, offsets, tf.int32)


def crop_and_flip(images: tf.Tensor, padding: int, seed: tf.Tensor) -> tf.Tensor:
    """Pad (B, H, W, 3) with black, cut a random H x W from each and mirror half of them."""
    crop_seed, flip_seed = tf.unstack(tf.random.split(seed))
    padded = tf.pad(images, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    rows, columns = tf.unstack(random_lines(images, 2 * padding + 1, crop_seed))
    mirrored = tf.random.stateless_uniform((images.shape[0], 1), flip_seed) < 0.5
    columns = tf.where(mirrored, columns[:, ::-1], columns)
    return tf.gather(tf.gather(padded, rows, axis=1, batch_dims=1), columns, axis=2, batch_dims=1)


def cut_out(images: tf.Tensor, side: int, seed: tf.Tensor) -> tf.Tensor:
    """Paint one random square grey in each of (B, H, W, 3) (DeVries and Taylor 2017)."""
    size = images.shape[1]
    lines = random_lines(images, size - side + 1, seed)
    rows, columns = tf.unstack((lines >= size - side) & (lines < size))  # (B, H) and (B, W)
    square = rows[:, :, None, None] & columns[:, None, :, None]
    return tf.where(square, tf.constant(round(MEAN), tf.uint8), images)
