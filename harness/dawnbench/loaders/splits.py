"""The loader benchmark's data sets. Each is cached as a sample of a training split."""

import os
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dawnbench import tasks
from dawnbench.loaders import chart
from dawnbench.loaders.record import DataRecord
from dawnbench.loaders.repackaging import size_of
from dawnbench.system import UserError, console, paths, seals, unknown
from dawnbench.system.files import digest
from dawnbench.tasks import datasets
from dawnbench.tasks.imagenet import classes, folders

PHOTOGRAPHS, SMALL_IMAGES = 3_000, 30_000
GENERATED_SIDE = 256
CLASSES = 10  # in generated data and test charts


@dataclass(frozen=True)
class Split:
    """A split as the host reads it. A loader's ids and labels are checked against this."""

    name: str
    folder: Path

    @cached_property
    def images(self) -> NDArray[np.uint8] | None:
        file = self.folder / "images.npy"
        return np.load(file, mmap_mode="r") if file.exists() else None

    @cached_property
    def photographs(self) -> list[Path]:
        inner = (self.folder / name for name in folders.subfolders(self.folder))
        return [folder / name for folder in inner for name in folders.images(folder)]

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        if self.images is not None:
            return np.asarray(np.load(self.folder / "labels.npy"), np.int64)
        indices = {name: label for label, name in enumerate(folders.subfolders(self.folder))}
        return np.array([indices[path.parent.name] for path in self.photographs])

    def side(self, size: int) -> int:
        """The side of an image in a batch. Photographs are resized, and small images are not."""
        return size if self.images is None else int(self.images.shape[1])

    def describe(self, size: int) -> DataRecord:
        pngs = sum(path.suffix.lower() == ".png" for path in self.photographs)
        count, stored, side = len(self.labels), size_of(self.folder), self.side(size)
        return DataRecord(name=self.name, samples=count, size_bytes=stored, pngs=pngs, side=side)

    def wanted(self, classes: list[int] | None) -> NDArray[np.int64]:
        return np.flatnonzero(np.isin(self.labels, classes or self.labels))


def find(name: str, samples: int | None, smoke: bool) -> Split:
    """`name` is `generated`, the name of a task, or a path."""
    if name == "generated":
        count = samples or PHOTOGRAPHS
        return _cached(name, [str(count)], lambda out: _draw(_generated, count, out))
    if name in tasks.names():
        dataset = (datasets.smoke if smoke else datasets.obtain)(tasks.find(name))
        if not (dataset.train / "images.npy").exists():
            return _of_folders(name, dataset.train, samples or PHOTOGRAPHS)
        count = samples or SMALL_IMAGES
        inputs = [dataset.fingerprint, str(count)]
        return _cached(name, inputs, lambda out: _cut(Split(name, dataset.train), count, out))
    if not (folder := paths.from_user(name)).is_dir():
        if os.sep in name:
            raise UserError(f"There is no folder {name}.")
        raise unknown("data set", name, ["generated", *tasks.names()])
    has_train = (folder / "train").is_dir() and folders.subfolders(folder / "train")
    train = folder / "train" if has_train else folder
    return _of_folders(folder.resolve().name, train, samples or PHOTOGRAPHS)


def test_charts() -> Split:
    return _cached("charts", [chart.VERSION], lambda out: _draw(chart.draw, chart.COUNT, out))


def _cached(name: str, inputs: list[str], fill: Callable[[Path], None]) -> Split:
    def fill_split(draft: Path) -> None:
        (draft / "train").mkdir()
        with console.activity(f"Preparing {name} for the loaders"):
            fill(draft / "train")

    seals.ensure(home := paths.cache("splits") / digest("sealed", name, *inputs)[:24], fill_split)
    return Split(name, home / "train")


def _chosen(size: int, count: int) -> list[int]:
    return sorted(random.Random(0).sample(range(size), min(count, size)))


def _cut(whole: Split, count: int, out: Path) -> None:
    if whole.images is None or whole.images.shape[-1] != 3:
        raise UserError(f"{whole.name} is not in colour. The loaders take RGB images.")
    chosen = _chosen(len(whole.images), count)
    np.save(out / "images.npy", whole.images[chosen])
    np.save(out / "labels.npy", whole.labels[chosen])


def _of_folders(name: str, root: Path, count: int) -> Split:
    if not (found := Split(name, root).photographs):
        raise UserError(f"{name} has no images. The loaders take one folder of JPEGs per class.")
    files = [found[position] for position in _chosen(len(found), count)]

    def copy(out: Path) -> None:
        for file in files:
            (out / file.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(file, out / file.parent.name / file.name)
        classes.pad(out)

    stamps = [ascii((str(f.absolute()), f.stat().st_size, f.stat().st_mtime_ns)) for f in files]
    return _cached(name, stamps, copy)


def _draw(picture: Callable[[int], Image.Image], count: int, out: Path) -> None:
    for number in range(count):
        (folder := out / str(number % CLASSES)).mkdir(exist_ok=True)
        picture(number).save(folder / f"{number:07}.jpg", quality=90)


def _generated(number: int) -> Image.Image:
    """Soft blotches and some grain, which make a JPEG of about a photograph's size."""
    draw, side = np.random.default_rng(number), GENERATED_SIDE
    coarse = Image.fromarray(draw.integers(16, 224, (16, 16, 3), np.uint8))
    blotches = np.asarray(coarse.resize((side, side), Image.Resampling.BILINEAR))
    return Image.fromarray(blotches + draw.integers(0, 24, (side, side, 1), np.uint8))
