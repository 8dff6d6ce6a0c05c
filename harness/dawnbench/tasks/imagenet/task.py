"""ImageNet (Russakovsky et al. 2015) and Imagenette (fast.ai): their sources and their scores."""

import io
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from dawnbench.data import archives, parquet, shards, webdataset
from dawnbench.system import UserError, console, validated
from dawnbench.tasks.base import Task, Validation
from dawnbench.tasks.imagenet import decoding, folders, inventory
from dawnbench.tasks.imagenet.inventory import TRAIN, VALIDATION
from dawnbench.tasks.images import is_class

GUESSES = 5
SPLITS, PNG = (TRAIN, VALIDATION), b"\x89PNG"


class PhotoTask(Task):
    classes: ClassVar[int]
    unpacked_as = (
        "folders `train` and `val` side by side, with a folder for each class in `train`; "
        "or Hugging Face's parquet files; or WebDataset shards"
    )

    @abstractmethod
    def unpack(self, files: Mapping[str, Path], out: Path) -> Path | None:
        """Fill both splits from the published archives, and return the label file if any."""

    def find_unpacked(self, root: Path) -> dict[str, Path]:
        found = folders.find(root, self.classes) or parquet.find(root, SPLITS, ("image", "label"))
        return found or webdataset.find(root, SPLITS)

    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        for split in (TRAIN, VALIDATION):
            (out / split).mkdir()
        if shards.of(files, TRAIN):
            for split in SPLITS:
                self._unshard(shards.of(files, split), out / split)
            return inventory.build(out, self.classes)
        if "train" not in files:
            return inventory.build(out, self.classes, self.unpack(files, out))
        inventory.class_names(files["train"], self.classes)  # fail before copying a million files
        folders.copy_classes(files["train"], out / TRAIN)
        copy = folders.copy_images if "labels" in files else folders.copy_classes
        copy(files["val"], out / VALIDATION)
        return inventory.build(out, self.classes, files.get("labels"))

    def _unshard(self, paths: list[Path], out: Path) -> None:
        """Write the shards' images into a folder for each class index."""
        is_parquet = paths[0].suffix == ".parquet"
        samples = parquet.images(paths, "image") if is_parquet else webdataset.images(paths)
        with console.activity(f"Unpacking {len(paths):,} shards", quiet=True) as activity:
            for number, (origin, content, label) in enumerate(samples):
                activity.update(note=f"{number:,} images")
                if type(label) is not int or not 0 <= label < self.classes:
                    raise UserError(f"{origin} has {label!r:.40} for a class index.")
                if not decoding.is_complete(content):
                    raise UserError(f"{origin} is cut off, or is not a JPEG or PNG image.")
                name = f"{number:08}.{'png' if content.startswith(PNG) else 'JPEG'}"
                archives.write(io.BytesIO(content), out / f"{label:04}", name)

    def generate(self, out: Path) -> str:
        random = np.random.default_rng(0)
        patterns = random.random((self.classes, 3, 4, 3))
        for split, count in ((TRAIN, max(256, self.classes)), (VALIDATION, 64)):
            for number in range(count):
                label = number % self.classes
                pixels = 255 * (0.7 * patterns[label] + 0.3 * random.random((3, 4, 3)))
                (folder := out / split / f"n{label:08}").mkdir(parents=True, exist_ok=True)
                image = Image.fromarray(pixels.astype(np.uint8)).resize((64, 48))
                image.save(folder / f"{number}.JPEG")
        return inventory.build(out, self.classes)

    def validation(self, folder: Path) -> Validation:
        return inventory.read_validation(folder)

    def sample(self, train: Path, choose: Callable[[int], list[int]]) -> tuple[Any, list[Any]]:
        classes = inventory.class_names(train, self.classes)
        rows = [(i, f) for i, name in enumerate(classes) for f in folders.images(train / name)]
        chosen = [rows[index] for index in choose(len(rows))]
        return [train / classes[i] / file for i, file in chosen], [i for i, _ in chosen]

    def presenter(self, config: Mapping[str, Any]) -> Callable[[Any], Any]:
        problem = "`validation` in the entry's config is wrong."
        usual = "By default it is {resize: 256, crop: 224, interpolation: bilinear}."
        return validated(decoding.CenterCrop, config.get("validation", {}), problem, usual).batch

    def check(self, prediction: Any) -> list[int]:
        five = isinstance(prediction, list) and len(prediction) == GUESSES
        if not five or not all(is_class(guess, self.classes) for guess in prediction):
            raise ValueError(f"is not five class indices from 0 to {self.classes - 1}, best first")
        return [int(guess) for guess in prediction]

    def score(self, predictions: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
        pairs = [(given or [], truth) for given, truth in zip(predictions, truths, strict=True)]
        return {
            f"top{k}": sum(truth in given[:k] for given, truth in pairs) / len(truths)
            for k in (1, GUESSES)
        }


class ImageNet(PhotoTask):
    classes = 1000

    def unpack(self, files: Mapping[str, Path], out: Path) -> Path:
        """The training archive holds one archive for each class."""
        train, validation, devkit = (files[download.file] for download in self.rules.downloads)
        with (
            console.activity(f"Unpacking {train.name}", self.classes, quiet=True) as activity,
            archives.open_tar(train) as outer,
        ):
            for done, (inner, file) in enumerate(m for m in outer if m[0].suffix == ".tar"):
                activity.update(done)
                _write_images(archives.tar_members(file, train), out / TRAIN / inner.stem)
        with archives.open_tar(validation) as members:
            _write_images(members, out / VALIDATION)
        return devkit


class Imagenette(PhotoTask):
    classes = 10

    def unpack(self, files: Mapping[str, Path], out: Path) -> None:
        splits = {"train": out / TRAIN, "val": out / VALIDATION}
        with archives.open_tar(files[self.rules.downloads[0].file]) as members:
            for path, content in members:  # imagenette2-160/SPLIT/CLASS/FILE
                if (split := splits.get(path.parent.parent.name)) and folders.is_image(path.name):
                    archives.write(content, split / path.parent.name, path.name)


def _write_images(members: archives.Members, folder: Path) -> None:
    for path, content in members:
        if folders.is_image(path.name):
            archives.write(content, folder, path.name)
