"""Checking and fingerprinting the images of a prepared folder, one class at a time."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from dawnbench import console
from dawnbench.errors import UserError
from dawnbench.files import digest, read_json, write_text
from dawnbench.tasks.base import Validation
from dawnbench.tasks.imagenet import decoding, folders, labels
from dawnbench.tasks.images import ids_of

TRAIN, VALIDATION, INDEX = "train", "validation", "validation.json"
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")  # ImageNet has a PNG that is named .JPEG


def take(out: Path, most_classes: int, label_file: Path | None = None) -> str:
    """Write the validation split's index, and give the fingerprint of both splits."""
    classes = class_names(out / TRAIN, most_classes)
    rows = _validation_rows(out / VALIDATION, classes, label_file)
    write_text(out / INDEX, json.dumps(rows))
    parts = [digest(*sorted(f"{content}:{label}" for _, content, label in rows))]
    with console.activity("Fingerprinting", len(classes), quiet=True) as activity:
        for done, name in enumerate(classes):
            activity.update(done)
            files = folders.images(out / TRAIN / name)
            parts.append(digest(*sorted(_hash(out / TRAIN, f"{name}/{file}") for file in files)))
    return digest(*parts)


def class_names(train: Path, most: int) -> list[str]:
    """In the order of their indices. Fewer than the task's will do, for trying things out."""
    names = folders.subfolders(train)
    if not 0 < len(names) <= most:
        raise UserError(f"The training split has {len(names):,} classes; the task has {most:,}.")
    return names


def read_validation(folder: Path) -> Validation:
    """Its items are paths, which the task decodes a batch at a time."""
    rows = read_json(folder / INDEX)
    # ImageNet has identical files under different labels, so their ids go by label, not position.
    ranked = sorted(rows, key=lambda row: row[1:])
    ids = dict(zip((row[0] for row in ranked), ids_of(row[1] for row in ranked), strict=True))
    return Validation(
        ids=[ids[name] for name, _, _ in rows],
        items=[folder / VALIDATION / name for name, _, _ in rows],
        truths=[label for _, _, label in rows],
    )


def _validation_rows(
    folder: Path, classes: Sequence[str], label_file: Path | None
) -> list[tuple[str, str, int]]:
    """Each image's path, hash and class index, in the order of the files' names."""
    if label_file:
        names = folders.images(folder)
        named = dict(zip(names, labels.read(label_file, names, classes), strict=True))
    else:
        pairs = ((n, c) for c in folders.subfolders(folder) for n in folders.images(folder / c))
        named = {f"{label}/{name}": label for name, label in sorted(pairs)}
    if not named:
        raise UserError("The validation split has no images.")
    indices, rows = {name: index for index, name in enumerate(classes)}, []
    with console.activity("Checking the validation images", len(named), quiet=True) as activity:
        for name, label in named.items():
            if label not in indices:
                raise UserError(
                    f"The validation image {name} is of the class {label}, "
                    f"which is not among the training split's {len(classes):,}."
                )
            rows.append((name, _hash(folder, name), indices[label]))
            decoding.check_decodes(folder / name, name)
            activity.update(len(rows))
    return rows


def _hash(folder: Path, name: str) -> str:
    """Of the file's bytes: its pixels would take hours, and differ between JPEG decoders."""
    content = (folder / name).read_bytes()
    if not content.startswith(SIGNATURES):
        raise UserError(f"{name} in the {folder.name} split is not a JPEG or PNG. Replace it.")
    return hashlib.sha256(content).hexdigest()
