"""Taking over data that has no seal, as an earlier version's has none, by its fingerprint."""

import errno
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from dawnbench.system import console, seals
from dawnbench.system.errors import UserError
from dawnbench.system.files import checksum, read_json, write_text
from dawnbench.tasks import Task
from dawnbench.tasks.cifar10 import Cifar10
from dawnbench.tasks.digits import Digits
from dawnbench.tasks.imagenet import classes, folders, inventory, labels
from dawnbench.tasks.imagenet.inventory import INDEX, TRAIN, VALIDATION
from dawnbench.tasks.imagenet.task import PhotoTask
from dawnbench.tasks.squad import Squad

FACTS = "dataset.json"


class Changed(Exception):
    """The files do not have the fingerprint that was recorded for them."""


def adopt(task: Task, folder: Path, has_sources: bool) -> str | None:
    """Seal the folder, or say what is wrong with it. A user's own task cannot check its data."""
    console.say(f"Checking all of {folder} once, as it has no record of its files")
    try:
        facts = read_json(folder / FACTS)
        if isinstance(task, PhotoTask):
            _photographs(folder, facts)
        elif type(task) in (Cifar10, Digits, Squad):
            seals.make(folder, lambda draft: _rewrite(task, folder, facts, draft))
        elif not has_sources:
            console.say(f"{task.name} cannot check it, so it is taken as it is.", "yellow")
            seals.seal(folder)
        else:
            raise Changed
    except UserError as error:
        return f"{folder} cannot be used: {str(error).removesuffix('.')}"
    except (Changed, FileNotFoundError, EOFError, ValueError, LookupError, TypeError):
        return f"{folder} may have changed since it was prepared"
    return None


def _rewrite(task: Task, folder: Path, facts: dict[str, Any], draft: Path) -> None:
    """Prepare the data again from what the folder holds."""
    if isinstance(task, Cifar10 | Digits):
        train, validation = (
            (np.load(folder / split / "images.npy"), np.load(folder / split / "labels.npy"))
            for split in ("train", "validation")
        )
        if any(each.shape[1:] != task.shape for each, _ in (train, validation)):
            raise Changed
        fingerprint = task.write(train, validation, draft)
    else:
        files = {"1": folder / "train" / "train.json", "2": folder / "validation.json"}
        fingerprint = task.prepare(files, draft)
    if fingerprint != facts["fingerprint"]:
        raise Changed
    write_text(draft / FACTS, json.dumps(facts))


def _photographs(folder: Path, facts: dict[str, Any]) -> None:
    """In place, as there may be no room for a second copy. Classes were once sorted as text."""
    train, rows = folder / TRAIN, read_json(folder / INDEX)
    flat = not any("/" in name for name, _, _ in rows)
    if flat and labels.are_serial([str(label) for _, _, label in rows]):
        raise UserError(
            "its validation labels are the serial numbers of Kaggle's val.txt. "
            "The true ones are in LOC_val_solution.csv"
        )
    names = [name for name in folders.subfolders(train) if folders.images(train / name)]
    ordered = classes.order(names)
    if flat and ordered != names and int(ordered[-1]) != len(names) - 1:
        raise UserError("its labels may have been read as indices of numbers sorted as text")
    _check_room(folder)
    digests = dict(zip(names, inventory.class_digests(train, names), strict=True))
    now = [(name, checksum(folder / VALIDATION / name), label) for name, _, label in rows]
    if inventory.fingerprint(now, digests.values()) != facts["fingerprint"]:
        raise Changed

    added = _others(folder, ".", {TRAIN, VALIDATION, INDEX, FACTS, *seals.OWN_FILES})
    added += _others(folder, TRAIN, set(names))
    for name in names:
        added += _others(folder, f"{TRAIN}/{name}", set(folders.images(train / name)))
    seals.set_aside(folder, added)

    indices = [ordered.index(name) for name in names]
    now = [(name, content, indices[label]) for name, content, label in now]
    facts["fingerprint"] = inventory.write_index(folder, now, map(digests.__getitem__, ordered))
    write_text(folder / FACTS, json.dumps(facts))
    if ordered != names:
        console.say("Its classes were indexed as text (1, 10, 2), and now go by number.", "yellow")
    seals.seal(folder)


def _check_room(folder: Path) -> None:
    """Sealing puts a copy in the place of each hard link to a file of the user's."""
    statuses = (path.stat() for path in folder.rglob("*") if path.is_file())
    needed = sum(status.st_size for status in statuses if status.st_nlink > 1)
    if needed > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, f"Copies in place of its hard links need {needed / 1e9:.1f} GB")


def _others(folder: Path, inner: str, own: set[str]) -> list[Path]:
    return sorted(Path(inner, p.name) for p in (folder / inner).iterdir() if p.name not in own)
