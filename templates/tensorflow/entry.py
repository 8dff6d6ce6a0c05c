"""A perceptron with one hidden layer. docs/entries.md describes `run` and `saved`."""

import features
import keras
import numpy as np

from dawnbench.entry import Predictor, Saved, Training


def train(run: Training) -> None:
    config = run.config
    keras.utils.set_random_seed(run.seed)
    hidden = keras.layers.Dense(config.hidden, "relu")
    model = keras.Sequential(
        [keras.Input([config.features]), hidden, keras.layers.Dense(config.classes)]
    )
    model.compile(
        keras.optimizers.SGD(config.learning_rate, config.momentum),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )

    rows, labels = features.training_rows(run.start())  # the clock starts
    for epoch in range(1, config.epochs + 1):
        model.reset_metrics()
        order = np.random.permutation(len(rows))
        for batch in run.steps(np.array_split(order, max(len(rows) // config.batch_size, 1))):
            loss = model.train_on_batch(rows[batch], labels[batch])
        run.log(loss=loss, samples=epoch * len(rows))
        with run.checkpoint(epoch=epoch) as folder:
            model.save(folder / "model.keras")


def load(saved: Saved) -> Predictor:
    model = keras.models.load_model(saved.folder / "model.keras", compile=False)
    return lambda items: features.predictions(items, model(features.rows(items)).numpy())
