"""ResNets on ImageNet and Imagenette, in TensorFlow."""

from collections.abc import Iterable, Sequence
from tempfile import NamedTemporaryFile

import keras
import numpy as np
import tensorflow as tf
from _common.imagenet import CLASSES, DEVIATION, MEAN, all_sizes, list_images, size_at
from _common.keras_device import set_up_prediction
from _common.keras_images import classifier, cross_entropy, shuffled_batches
from _common.keras_trainer import Trainer, restore
from crops import random_crop
from numpy.typing import ArrayLike
from resnet import resnet

from dawnbench.entry import Config, Predictor, Saved, Training

IMAGES_AT_ONCE = 100  # in prediction


def train(run: Training) -> None:
    config, count = run.config, run.config.batch_size

    def loss_of(model: keras.Model, crops: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return cross_entropy(model(normalise(crops), training=True), labels, config.label_smoothing)

    xla = run.device == "cuda"
    trainer = Trainer(run, lambda: build(config), loss_of, xla, config.micro_batch_size)

    def pipeline(
        paths: Sequence[str], labels: ArrayLike, steps: range, sizes: Iterable[int]
    ) -> tf.data.Dataset:
        """Yield each step's crops at its size. Steps that a resume skips read no files."""
        files, classes = tf.constant(paths), tf.constant(labels, tf.int32)

        def orders(batch: tuple[tf.Tensor, tf.Tensor], size: tf.Tensor) -> tuple[tf.Tensor, ...]:
            step, chosen = batch
            seeds = tf.random.split(tf.stack([run.seed, step]), count)
            return chosen, tf.fill((count,), size), seeds  # (B,), (B,) and (B, 2)

        def decode(image: tf.Tensor, size: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return random_crop(files[image], size, config.smallest_crop, seed), classes[image]

        batches = shuffled_batches(len(paths), count, run.seed, steps)
        number = tf.TensorSpec((), tf.int32)
        sides = tf.data.Dataset.from_generator(lambda: sizes, output_signature=number)
        each = tf.data.Dataset.zip(batches, sides).map(orders).unbatch()
        crops = each.map(decode, tf.data.AUTOTUNE).batch(count, drop_remainder=True)
        return crops.rebatch(trainer.part_sizes, drop_remainder=True)

    with NamedTemporaryFile() as made_up:
        tf.io.write_file(made_up.name, tf.io.encode_jpeg(tf.zeros((64, 64, 3), tf.uint8)))
        ladder = all_sizes(config.sizes)
        trainer.warm_up(pipeline([made_up.name] * count, [0] * count, range(len(ladder)), ladder))

    paths, labels = list_images(run.start())
    steps = trainer.plan(len(paths))
    sizes = (size_at(config.sizes, step / trainer.steps) for step in steps)
    trainer.fit(pipeline(paths, labels, steps, sizes))


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved)
    config = saved.config
    model = restore(build(config), saved)
    logits_of = classifier(
        lambda images: model(normalise(images)),
        config.validation.crop,
        config.predict_mirrored,
        IMAGES_AT_ONCE,
    )
    return lambda images: np.argsort(-logits_of(images), axis=1)[:, :5]


def build(config: Config) -> keras.Model:
    return resnet(config.depth, CLASSES[config.task], config.zero_branches, config.width)


def normalise(images: tf.Tensor) -> tf.Tensor:
    """Normalise uint8 (B, S, S, 3) on the device, so the host sends uint8 and not float32."""
    return (tf.cast(images, tf.float32) - MEAN) / DEVIATION
