import keras
import numpy as np
from keras import layers


def train(run):
    keras.utils.set_random_seed(run.seed)
    pixels = [keras.Input([8, 8, 1]), layers.Rescaling(1 / 16), layers.Flatten()]
    model = keras.Sequential([*pixels, layers.Dense(256, "relu"), layers.Dense(10, "softmax")])
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")

    def checkpoint(epoch, logs):
        run.log(**logs)
        with run.checkpoint(epoch=epoch + 1) as folder:
            model.save(folder / "model.keras")

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=checkpoint)]
    data = run.start()
    images, labels = np.load(data / "images.npy"), np.load(data / "labels.npy")
    model.fit(images, labels, epochs=20, verbose=2, callbacks=callbacks)


def load(saved):
    model = keras.models.load_model(saved.folder / "model.keras", compile=False)
    return lambda images: model.predict_on_batch(images).argmax(1)
