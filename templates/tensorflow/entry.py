"""A perceptron with one hidden layer. docs/entries.md describes `run` and `saved`."""

import features
import keras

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

    def after_epoch(index: int, logs: dict[str, float]) -> None:
        run.log(loss=logs["loss"], samples=(index + 1) * len(rows))
        with run.checkpoint(epoch=index + 1) as folder:
            model.save(folder / "model.keras")

    callback = keras.callbacks.LambdaCallback(on_epoch_end=after_epoch)
    model.fit(rows, labels, config.batch_size, config.epochs, verbose=0, callbacks=[callback])


def load(saved: Saved) -> Predictor:
    model = keras.models.load_model(saved.folder / "model.keras", compile=False)
    return lambda items: features.predictions(items, model(features.rows(items)).numpy())
