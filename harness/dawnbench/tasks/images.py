"""Classifying small images that fit in one array."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dawnbench.system.files import digest
from dawnbench.tasks.base import Task, Validation

Split = tuple[NDArray[np.uint8], NDArray[Any]]  # images (N, H, W, C) and labels (N,)


class ImageTask(Task):
    shape: ClassVar[tuple[int, int, int]]
    classes: ClassVar[int] = 10
    brightest: ClassVar[int] = 255

    def write(self, train: Split, validation: Split, out: Path) -> str:
        """Save both splits, and return a fingerprint that does not depend on the images' order."""
        fingerprints = []
        for name, (images, labels) in (("train", train), ("validation", validation)):
            (out / name).mkdir()
            images = np.ascontiguousarray(images)
            _save(out / name / "images.npy", images)
            _save(out / name / "labels.npy", labels.astype(np.int64))
            rows = (f"{h}:{label}" for h, label in zip(_hashes(images), labels, strict=True))
            fingerprints.append(digest(*sorted(rows)))
        return digest(*fingerprints)

    def generate(self, out: Path) -> str:
        random = np.random.default_rng(0)
        patterns = random.random((self.classes, *self.shape))

        def split(count: int) -> Split:
            labels = random.permutation(count) % self.classes
            images = 0.7 * patterns[labels] + 0.3 * random.random((count, *self.shape))
            return (images * self.brightest).round().astype(np.uint8), labels

        return self.write(split(256), split(64), out)

    def validation(self, folder: Path) -> Validation:
        images = np.load(folder / "validation" / "images.npy")
        labels = np.load(folder / "validation" / "labels.npy")
        return Validation(ids_of(_hashes(images)), images, labels.tolist())

    def sample(self, train: Path, choose: Callable[[int], list[int]]) -> tuple[Any, list[Any]]:
        images, labels = np.load(train / "images.npy", mmap_mode="r"), np.load(train / "labels.npy")
        chosen = choose(len(labels))
        return np.asarray(images[chosen]), labels[chosen].tolist()

    def check(self, prediction: Any) -> int:
        if not is_class(prediction, self.classes):
            raise ValueError(f"is not a class index from 0 to {self.classes - 1}")
        return int(prediction)

    def score(self, predictions: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
        right = sum(given == truth for given, truth in zip(predictions, truths, strict=True))
        return {"top1": right / len(truths)}


def is_class(value: Any, classes: int) -> bool:
    return type(value) in (int, float) and value in range(classes)


def ids_of(hashes: Iterable[str]) -> list[str]:
    """Derive ids from content hashes, so that stored predictions fit any copy of the data."""
    seen: Counter[str] = Counter()
    ids = []
    for short in (whole[:12] for whole in hashes):
        ids.append(f"{short}-{seen[short]}" if seen[short] else short)
        seen[short] += 1
    return ids


def _save(path: Path, array: NDArray[Any]) -> None:
    """Like `np.save`, but a full disk raises an OSError with its errno."""
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        file.write(array.data)


def _hashes(images: NDArray[np.uint8]) -> list[str]:
    return [hashlib.sha256(image).hexdigest() for image in images]
