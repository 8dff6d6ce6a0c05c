"""CIFAR-10, from its binary or pickled batches, Hugging Face's parquet, or class folders."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dawnbench.data import archives, parquet, pickles, shards
from dawnbench.system import UserError
from dawnbench.system.files import failed_download, only_one, walk
from dawnbench.tasks.imagenet.folders import images, subfolders
from dawnbench.tasks.images import ImageTask, Split

RECORD_BYTES = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
SPLITS, COLUMNS = ("train", "test"), ("img", "label")
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
LABELS = {name: label for label, word in enumerate(CLASSES) for name in (word, str(label))}
Encoded = Iterator[tuple[str, bytes, Any]]  # each image's origin, PNG or JPEG bytes, and label


class Cifar10(ImageTask):
    shape = (32, 32, 3)
    unpacked_as = (
        "Hugging Face's parquet files; or folders `train` and `test` side by side, "
        "with PNG files in the folders airplane to truck, or 0 to 9"
    )

    def find_unpacked(self, root: Path) -> dict[str, Path]:
        if root.is_file():
            return {root.name: root} if root.name.endswith((".tar", ".tar.gz", ".tgz")) else {}
        return _class_folders(root) or parquet.find(root, SPLITS, COLUMNS)

    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        if "train" in files:
            train, test = (_decode(_in_folders(files[split]), split) for split in SPLITS)
        elif shards.of(files, "train"):
            train, test = (
                _decode(parquet.images(shards.of(files, split), "img"), split) for split in SPLITS
            )
        elif len(files) == 1:
            train, test = _join(_unpack(*files.values()))
        else:
            train, test = _join([_loose_batch(path) for path in files.values()])
        return self.write(train, test, out)


def _join(batches: list[Split]) -> tuple[Split, Split]:
    """Return the train and test splits. Freeing each batch once copied halves the peak memory."""
    test = batches.pop()
    labels = np.concatenate([labels for _, labels in batches])
    pixels, end = np.empty((len(labels), *Cifar10.shape), np.uint8), len(labels)
    while batches:
        start = end - len(batches[-1][0])
        pixels[start:end], end = batches.pop()[0], start
    return (pixels, labels), test


def _unpack(archive: Path) -> list[Split]:
    batches = {}
    with archives.open_tar(archive) as members:
        for path, file in members:
            if (name := path.name.removesuffix(".bin")) in BATCHES:
                batches[name] = _batch(file.read(), path.name, f"{path.name} in {archive}")
    if missing := [name for name in BATCHES if name not in batches]:
        raise UserError(f"{archive} is not CIFAR-10: it lacks {', '.join(missing)}.")
    return [batches[name] for name in BATCHES]


def _loose_batch(path: Path) -> Split:
    if cause := failed_download(path):
        raise UserError(f"{path} {cause}. Download it again.")
    return _batch(path.read_bytes(), path.name, str(path))


def _batch(content: bytes, name: str, origin: str) -> Split:
    try:
        if name.endswith(".bin"):
            records = np.frombuffer(content, np.uint8).reshape(-1, RECORD_BYTES)
            planes, labels = records[:, 1:], records[:, 0].tolist()
        else:
            batch = pickles.load(content, origin)
            data, labels = (batch.get(key.encode(), batch.get(key)) for key in ("data", "labels"))
            planes = pickles.byte_array(data)
        complete = labels and planes.shape == (len(labels), RECORD_BYTES - 1)
        if not complete or not all(map(_is_label, labels)):
            raise ValueError
    except (ValueError, TypeError, AttributeError):
        raise UserError(
            f"{origin} is cut off or not CIFAR-10: it has {len(content):,} bytes, and a whole "
            "batch has about 31 million. Download it again."
        ) from None
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), np.array(list(labels))


def _is_label(value: Any) -> bool:
    return type(value) is int and 0 <= value < len(CLASSES)


def _class_folders(root: Path) -> dict[str, Path]:
    copies = []
    for here, folders, _ in walk(root):
        if set(SPLITS) <= set(folders):
            classes = subfolders(here / "train")
            if classes and all(name.lower() in LABELS for name in classes):
                copies.append(here)
                folders[:] = (name for name in folders if name not in SPLITS)
    copy = only_one(copies, "class folders")
    return {split: copy / split for split in SPLITS} if copy else {}


def _in_folders(split: Path) -> Encoded:
    for name in subfolders(split):
        for path in (split / name / file for file in images(split / name)):
            yield str(path), path.read_bytes(), LABELS.get(name.lower(), name)


def _decode(encoded: Encoded, split: str) -> Split:
    pixels, labels = bytearray(), []
    for origin, content, label in encoded:
        if not _is_label(label):
            raise UserError(f"{origin} is of the class {label!r:.40}, which CIFAR-10 lacks.")
        try:
            with Image.open(io.BytesIO(content), formats=("PNG", "JPEG")) as image:
                if image.size != (32, 32):
                    raise UserError(f"{origin} is {image.width} x {image.height}, not 32 x 32.")
                pixels += (image if image.mode == "RGB" else image.convert("RGB")).tobytes()
        except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
            raise UserError(f"{origin} is cut off or not an image. Replace it.") from None
        labels.append(label)
    if not labels:
        raise UserError(f"The split '{split}' has no images of any class.")
    return np.frombuffer(pixels, np.uint8).reshape(-1, *Cifar10.shape), np.array(labels)
