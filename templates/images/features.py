"""From images to the rows that the model classifies, and from its scores to predictions."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def training_rows(data: Path) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    return rows(np.load(data / "images.npy")), np.load(data / "labels.npy")


def rows(images: Any) -> NDArray[np.float32]:
    """(N, H, W, C) uint8 to (N, features): each image centred, and of length 8."""
    pixels: NDArray[np.float32] = images.reshape(len(images), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels *= 8 / (np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-6)
    return pixels


def predictions(images: Any, logits: NDArray[np.float32]) -> Any:
    return logits.argmax(axis=1)
