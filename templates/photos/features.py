"""From photographs to the rows that the model classifies, and from its scores to predictions."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

SIDE = 16  # a thumbnail is all that this model sees; config.yaml's `features` is 3 * SIDE ** 2


def training_rows(data: Path) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    classes = enumerate(sorted(data.iterdir()))
    files = [(path, label) for label, folder in classes for path in sorted(folder.iterdir())]
    thumbnails = np.stack([_row(Image.open(path)) for path, _ in files])
    return thumbnails, np.array([label for _, label in files])


def rows(images: Any) -> NDArray[np.float32]:
    """(N, 224, 224, 3) uint8 to (N, features)."""
    return np.stack([_row(Image.fromarray(image)) for image in images])


def predictions(images: Any, logits: NDArray[np.float32]) -> Any:
    """Five classes for each image, best first."""
    return np.argsort(-logits, axis=1)[:, :5]


def _row(image: Image.Image) -> NDArray[np.float32]:
    thumbnail = ImageOps.fit(image.convert("RGB"), (SIDE, SIDE))
    return np.asarray(np.array(thumbnail).ravel() / 255 - 0.5, np.float32)
