"""Random crops of the training photographs, in operations that tf.data runs in parallel."""

import tensorflow as tf

WIDEST = 4 / 3  # a crop's sides are at most this unequal
TRIES = 10


def random_box(shape: tf.Tensor, smallest: float, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return (top, left) and (height, width) of a random crop, from (TRIES + 1, 2) draws."""
    whole = tf.cast(shape[:2], tf.float32)
    area = (smallest + (1 - smallest) * draws[1:, :1]) * tf.reduce_prod(whole)
    aspect = WIDEST ** (2 * draws[1:, 1:] - 1)
    tried = tf.maximum(tf.round(tf.sqrt(area * tf.concat([1 / aspect, aspect], axis=1))), 1)
    largest = tf.minimum(whole, tf.round(whole[::-1] * WIDEST))  # the fallback if no try fits
    sides = tf.concat([tried[tf.reduce_all(tried <= whole, axis=1)], [largest]], axis=0)[0]
    return tf.cast(tf.round(draws[0] * (whole - sides)), tf.int32), tf.cast(sides, tf.int32)


def random_crop(path: tf.Tensor, size: tf.Tensor, smallest: float, seed: tf.Tensor) -> tf.Tensor:
    """Decode a random crop as uint8 RGB (size, size, 3), mirrored half of the time."""
    contents, draws = tf.io.read_file(path), tf.random.stateless_uniform((TRIES + 2, 2), seed)

    def from_jpeg() -> tf.Tensor:  # decodes only the box
        box = random_box(tf.io.extract_jpeg_shape(contents), smallest, draws[1:])
        return tf.io.decode_and_crop_jpeg(contents, tf.concat(box, axis=0), channels=3)

    def from_png() -> tf.Tensor:  # One of ImageNet's .JPEG files is really a PNG.
        image = tf.io.decode_png(contents, channels=3)
        corner, sides = random_box(tf.shape(image), smallest, draws[1:])
        return image[corner[0] : corner[0] + sides[0], corner[1] : corner[1] + sides[1]]

    crop = tf.cond(tf.io.is_jpeg(contents), from_jpeg, from_png)
    # Antialiased, as the host's validation images are.
    crop = tf.cast(tf.image.resize(crop, (size, size), antialias=True) + 0.5, tf.uint8)
    return tf.cond(draws[0, 0] < 0.5, lambda: tf.reverse(crop, [1]), lambda: crop)
