"""Checking and fingerprinting the images of a prepared folder, one class at a time."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from dawnbench.system import UserError, console
from dawnbench.system.files import digest, first_few, read_json, write_text
from dawnbench.tasks.base import Validation
from dawnbench.tasks.imagenet import classes, decoding, folders, labels
from dawnbench.tasks.images import ids_of

TRAIN, VALIDATION, INDEX = "train", "validation", "validation.json"
Rows = list[tuple[str, str, int]]
"""Each validation image's path, hash and class index, in the order of the files' names."""


def build(out: Path, max_classes: int, label_file: Path | None = None) -> str:
    names = class_names(out / TRAIN, max_classes)
    rows = _validation_rows(out / VALIDATION, names, label_file)
    return write_index(out, rows, class_digests(out / TRAIN, names))


def write_index(out: Path, rows: Rows, digests: Iterable[str]) -> str:
    """Save the validation labels, pad numbered class folders, and return the fingerprint."""
    write_text(out / INDEX, json.dumps(rows))
    classes.pad(out / TRAIN)
    return fingerprint(rows, digests)


def fingerprint(rows: Rows, digests: Iterable[str]) -> str:
    return digest(digest(*sorted(f"{content}:{label}" for _, content, label in rows)), *digests)


def class_digests(train: Path, names: Sequence[str]) -> list[str]:
    """Hash each class's file bytes. Pixels would take hours, and differ between JPEG decoders."""
    digests, broken = [], []
    with console.activity("Checking the training images", len(names), quiet=True) as activity:
        for done, name in enumerate(names):
            activity.update(done)
            hashes = []
            for file in folders.images(train / name):
                content = (train / name / file).read_bytes()
                hashes.append(hashlib.sha256(content).hexdigest())
                if not decoding.is_complete(content):
                    broken.append(f"{name}/{file}")
            digests.append(digest(*sorted(hashes)))
    if broken:
        raise UserError(
            f"{first_few(broken)} in the train split cannot be decoded: cut off, too large, or not "
            "a JPEG or PNG. Replace or remove each, and supply the data again."
        )
    return digests


def class_names(train: Path, limit: int) -> list[str]:
    """List the classes in index order. A copy may have fewer than the task, for quick trials."""
    names = classes.order(folders.subfolders(train))
    if not 0 < len(names) <= limit:
        raise UserError(f"The training split has {len(names):,} classes; the task has {limit:,}.")
    return names


def read_validation(folder: Path) -> Validation:
    """The items are file paths, which the task's presenter decodes one batch at a time."""
    rows = read_json(folder / INDEX)
    # ImageNet has identical files with different labels. Sorting by label keeps their ids stable.
    ranked = sorted(rows, key=lambda row: row[1:])
    ids = dict(zip((row[0] for row in ranked), ids_of(row[1] for row in ranked), strict=True))
    return Validation(
        ids=[ids[name] for name, _, _ in rows],
        items=[folder / VALIDATION / name for name, _, _ in rows],
        truths=[label for _, _, label in rows],
    )


def _validation_rows(folder: Path, known: Sequence[str], label_file: Path | None) -> Rows:
    if label_file:
        names = folders.images(folder)
        named = dict(zip(names, labels.read(label_file, names, known), strict=True))
    else:
        pairs = ((n, c) for c in folders.subfolders(folder) for n in folders.images(folder / c))
        named = {f"{label}/{name}": label for name, label in sorted(pairs)}
    if not named:
        raise UserError("The validation split has no images.")
    indices, rows = {classes.canonical(name): index for index, name in enumerate(known)}, []
    with console.activity("Checking the validation images", len(named), quiet=True) as activity:
        for name, label in named.items():
            if (index := indices.get(classes.canonical(label))) is None:
                raise UserError(
                    f"The validation image {name} is of the class {label}, "
                    f"which is not among the training split's {len(known):,}."
                )
            content = (folder / name).read_bytes()
            decoding.check_decodes(content, name)
            rows.append((name, hashlib.sha256(content).hexdigest(), index))
            activity.update(len(rows))
    return rows
