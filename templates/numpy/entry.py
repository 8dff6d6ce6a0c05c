"""A perceptron with one hidden layer. docs/entries.md describes `run` and `saved`."""

import features
import numpy as np

from dawnbench.entry import Predictor, Saved, Training


def train(run: Training) -> None:
    config = run.config
    random = np.random.default_rng(run.seed)
    shapes = [(config.features, config.hidden), (config.hidden, config.classes)]
    weights = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    velocities = [np.zeros_like(weight) for weight in weights]

    rows, labels = features.training_rows(run.start())  # the clock starts
    for epoch in range(1, config.epochs + 1):
        order = random.permutation(len(rows))
        for batch in run.steps(np.array_split(order, max(len(rows) // config.batch_size, 1))):
            hidden = np.maximum(rows[batch] @ weights[0], 0)  # (N, hidden)
            logits = hidden @ weights[1]  # (N, classes)
            logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
            wanted = np.eye(config.classes, dtype=np.float32)[labels[batch]]
            error = (np.exp(logits) - wanted) / len(batch)
            gradients = [rows[batch].T @ (error @ weights[1].T * (hidden > 0)), hidden.T @ error]
            for layer, gradient in enumerate(gradients):
                velocities[layer] = config.momentum * velocities[layer] + gradient
                weights[layer] -= config.learning_rate * velocities[layer]
        run.log(loss=-(logits * wanted).sum(axis=1).mean(), samples=epoch * len(rows))
        with run.checkpoint(epoch=epoch) as folder:
            np.savez(folder / "weights.npz", *weights)


def load(saved: Saved) -> Predictor:
    first, second = np.load(saved.folder / "weights.npz").values()
    return lambda items: features.predictions(
        items, np.maximum(features.rows(items) @ first, 0) @ second
    )
