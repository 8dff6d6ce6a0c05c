"""What an entry imports. This package runs inside containers: standard library and NumPy only."""

from dawnbench.entry.api import Config, Items, Predictor, Saved, Training, usable_cores
from dawnbench.entry.datasets import ImageDataset, pil_images

__all__ = [
    "Config",
    "ImageDataset",
    "Items",
    "Predictor",
    "Saved",
    "Training",
    "pil_images",
    "usable_cores",
]
