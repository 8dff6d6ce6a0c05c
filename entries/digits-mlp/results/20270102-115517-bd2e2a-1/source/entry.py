"""A perceptron with one hidden layer, in NumPy: the smallest complete entry."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # on matrices this small, threads only wait on each other

import numpy as np
from numpy.typing import NDArray

from dawnbench.entry import Predictor, Saved, Training

PIXELS, CLASSES, BRIGHTEST = 64, 10, 16

Floats = NDArray[np.float32]
Weights = dict[str, Floats]


def train(run: Training) -> None:
    config = run.config
    random = np.random.default_rng(run.seed)
    weights = initialise(config.hidden, random)  # set-up: off the clock, and no data yet
    velocity = {name: np.zeros_like(weight) for name, weight in weights.items()}

    data = run.start()  # the clock starts
    pixels = flatten(np.load(data / "images.npy"))
    labels = np.load(data / "labels.npy")

    for epoch in range(1, config.epochs + 1):
        rate = config.learning_rate * (1 - (epoch - 1) / config.epochs)
        noisy = pixels + config.input_noise * random.standard_normal(pixels.shape, np.float32)
        order = random.permutation(len(labels))
        for start in run.steps(range(0, len(order), config.batch_size)):  # for `make profile`
            batch = order[start : start + config.batch_size]
            loss, gradients = backward(weights, noisy[batch], labels[batch])
            for name, gradient in gradients.items():
                velocity[name] = config.momentum * velocity[name] + gradient
                weights[name] -= rate * velocity[name]
        run.log(loss=loss, samples=epoch * len(labels))
        with run.checkpoint(epoch=epoch) as folder:  # on leaving, the referee stamps the time
            np.savez(folder / "weights.npz", allow_pickle=False, **weights)


def load(saved: Saved) -> Predictor:
    weights = dict(np.load(saved.folder / "weights.npz"))
    return lambda images: forward(weights, flatten(images))[1].argmax(axis=1)


def flatten(images: NDArray[np.uint8]) -> Floats:
    centred = images.reshape(-1, PIXELS) / BRIGHTEST - 0.3  # (N, 64), with a mean near 0
    return centred.astype(np.float32)


def initialise(hidden: int, random: np.random.Generator) -> Weights:
    return {
        "w1": random.standard_normal((PIXELS, hidden), np.float32) * (2 / PIXELS) ** 0.5,
        "b1": np.zeros(hidden, np.float32),
        "w2": random.standard_normal((hidden, CLASSES), np.float32) * (1 / hidden) ** 0.5,
        "b2": np.zeros(CLASSES, np.float32),
    }


def forward(weights: Weights, pixels: Floats) -> tuple[Floats, Floats]:
    hidden = np.maximum(pixels @ weights["w1"] + weights["b1"], 0)  # (N, hidden)
    return hidden, hidden @ weights["w2"] + weights["b2"]  # logits: (N, 10)


def backward(weights: Weights, pixels: Floats, labels: NDArray[np.int64]) -> tuple[float, Weights]:
    """The mean cross-entropy and its gradients."""
    hidden, logits = forward(weights, pixels)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    error = odds / odds.sum(axis=1, keepdims=True)  # (N, 10): the probabilities, so far
    rows = np.arange(len(labels))
    loss = -np.log(error[rows, labels]).mean()
    error[rows, labels] -= 1
    error /= len(labels)
    hidden_error = (error @ weights["w2"].T) * (hidden > 0)  # (N, hidden)
    return float(loss), {
        "w1": pixels.T @ hidden_error,
        "b1": hidden_error.sum(axis=0),
        "w2": hidden.T @ error,
        "b2": error.sum(axis=0),
    }
