"""ResNets on CIFAR-10, in TensorFlow."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from _common.keras_device import set_up_prediction
from _common.keras_images import classifier, cross_entropy, shuffled_batches
from _common.keras_trainer import Trainer, restore
from images import crop_and_flip, cut_out, normalise
from numpy.typing import NDArray
from resnet import resnet

from dawnbench.entry import Config, Predictor, Saved, Training

IMAGES_AT_ONCE = 100  # Larger prediction batches would not fit a CPU's cache.


def train(run: Training) -> None:
    config, size = run.config, run.config.batch_size
    if config.optimizer.name == "muon":
        raise ValueError("optimizer=muon is for PyTorch only; use muon_adam, or cifar10-resnet")

    def loss_of(model: keras.Model, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        logits = model(normalise(images), training=True)
        return cross_entropy(logits, labels, config.label_smoothing)

    # XLA is slower on a CPU, and cannot compile stochastic depth for parts of unequal size.
    xla = run.device == "cuda" and not config.stochastic_depth
    trainer = Trainer(run, lambda: build(config), loss_of, xla)

    def pipeline(images: NDArray[np.uint8], labels: NDArray[Any], steps: range) -> tf.data.Dataset:
        pixels, classes = tf.constant(images), tf.constant(labels, tf.int32)  # (N, 32, 32, 3), (N,)

        def augmented(step: tf.Tensor, chosen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            seeds = tf.random.split(tf.stack([run.seed, step]))
            crops = crop_and_flip(tf.gather(pixels, chosen), config.crop_padding, seeds[0])
            return cut_out(crops, config.cutout, seeds[1]), tf.gather(classes, chosen)

        batches = shuffled_batches(len(labels), size, run.seed, steps)
        return batches.map(augmented, tf.data.AUTOTUNE).rebatch(trainer.part_sizes, True)

    trainer.warm_up(pipeline(np.zeros((size, 32, 32, 3), np.uint8), np.zeros(size, int), range(1)))

    data = run.start()
    images, labels = np.load(data / "images.npy"), np.load(data / "labels.npy")
    trainer.fit(pipeline(images, labels, trainer.plan(len(labels))))


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved)
    model = restore(build(saved.config), saved)
    logits_of = classifier(
        lambda images: model(normalise(images)), 32, saved.config.predict_mirrored, IMAGES_AT_ONCE
    )
    return lambda images: logits_of(images).argmax(axis=1)


def build(config: Config) -> keras.Model:
    last_survival = config.last_survival if config.stochastic_depth else 1.0
    return resnet(config.depth, last_survival, width=config.width)
