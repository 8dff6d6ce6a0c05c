"""What an entry imports. This package runs inside containers: standard library and NumPy only."""

from dawnbench.entry.api import Config, Items, Predictor, Saved, Training

__all__ = ["Config", "Items", "Predictor", "Saved", "Training"]
