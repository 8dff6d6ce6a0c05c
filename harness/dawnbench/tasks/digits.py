"""Optical Recognition of Handwritten Digits (Alpaydin and Kaynak 1998, UCI, CC BY 4.0)."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dawnbench.tasks.images import ImageTask


class Digits(ImageTask):
    shape = (8, 8, 1)
    brightest = 16

    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        rows = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.uint8, delimiter=",")
        images, labels = rows[:, :-1].reshape(-1, *self.shape), rows[:, -1]
        val = np.arange(len(rows)) % 5 == 0  # 1,437 to train on, 360 to validate
        return self.write((images[~val], labels[~val]), (images[val], labels[val]), out)
