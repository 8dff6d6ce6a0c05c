import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers


def main():
    keras.utils.set_random_seed(0)
    pixels = [keras.Input([8, 8, 1]), layers.Rescaling(1 / 16), layers.Flatten()]
    model = keras.Sequential([*pixels, layers.Dense(256, "relu"), layers.Dense(10, "softmax")])
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    data = Path(sys.argv[1])
    images, labels = np.load(data / "images.npy"), np.load(data / "labels.npy")
    model.fit(images, labels, epochs=20, verbose=2)


if __name__ == "__main__":
    main()
