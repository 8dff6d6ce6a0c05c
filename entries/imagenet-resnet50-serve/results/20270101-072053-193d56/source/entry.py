"""A pretrained ResNet-50 on smaller images, in int8."""

from pathlib import Path

import numpy as np
from _common import engines
from pretrained import Classifier, made_up_weights
from safetensors.torch import load_file

from dawnbench.entry import Items, Predictor, Saved


def prepare(saved: Saved, training_items: Items, out: Path) -> None:
    folder = saved.assets.get("model")
    weights = load_file(folder / "model.safetensors") if folder else made_up_weights()
    engines.export(saved, Classifier(weights), [image[None] for image in training_items.items], out)


def load(saved: Saved) -> Predictor:
    model = engines.restore(saved, saved.folder)

    def best_five(image: engines.Array) -> engines.Array:
        (logits,) = model(image[None])  # uint8 (1, S, S, 3) to (1, 1000)
        return np.argsort(-logits)[:5]

    return lambda items: np.stack([best_five(image) for image in items])
