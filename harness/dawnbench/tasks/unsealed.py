"""Migrating data that a version before 0.3.0 cached: check its fingerprint, then seal it."""

import errno
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from dawnbench.system import UserError, console, seals
from dawnbench.system.files import checksum, read_json, write_text
from dawnbench.tasks import Task
from dawnbench.tasks.cifar10 import Cifar10
from dawnbench.tasks.digits import Digits
from dawnbench.tasks.imagenet import classes, folders, inventory, labels
from dawnbench.tasks.imagenet.inventory import INDEX, TRAIN, VALIDATION
from dawnbench.tasks.imagenet.task import PhotoTask
from dawnbench.tasks.squad import Squad

FACTS = "dataset.json"


def adopt(task: Task, folder: Path, has_sources: bool) -> str | None:
    """Seal the folder, or return what is wrong with it."""
    console.say(f"Checking all of {folder} once, as it has no record of its files")
    try:
        facts = read_json(folder / FACTS)
        if isinstance(task, PhotoTask):
            _adopt_photographs(folder, facts)
        elif type(task) in (Cifar10, Digits, Squad):
            seals.make(folder, lambda draft: _rewrite(task, folder, facts, draft))
        elif has_sources:
            raise ValueError("a user's own task cannot check its data, so it is prepared again")
        else:
            console.say(f"{task.name} cannot check it, so it is taken as it is.", "yellow")
            seals.seal(folder)
    except UserError as error:
        return f"{folder} cannot be used: {str(error).removesuffix('.')}"
    except (FileNotFoundError, EOFError, ValueError, LookupError, TypeError):
        return f"{folder} may have changed since it was prepared"
    return None


def _rewrite(task: Task, folder: Path, facts: dict[str, Any], draft: Path) -> None:
    """Prepare the data again from the folder's own files, which must give the same fingerprint."""
    if isinstance(task, Cifar10 | Digits):
        train, validation = (
            (np.load(folder / split / "images.npy"), np.load(folder / split / "labels.npy"))
            for split in ("train", "validation")
        )
        if any(each.shape[1:] != task.shape for each, _ in (train, validation)):
            raise ValueError("the images have another shape")
        fingerprint = task.write(train, validation, draft)
    else:
        files = {"1": folder / "train" / "train.json", "2": folder / "validation.json"}
        fingerprint = task.prepare(files, draft)
    if fingerprint != facts["fingerprint"]:
        raise ValueError("the fingerprint differs")
    write_text(draft / FACTS, json.dumps(facts))


def _adopt_photographs(folder: Path, facts: dict[str, Any]) -> None:
    """Work in place, as a second copy may not fit. Old versions sorted numbered classes as text."""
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
    rows = [(name, checksum(folder / VALIDATION / name), label) for name, _, label in rows]
    if inventory.fingerprint(rows, digests.values()) != facts["fingerprint"]:
        raise ValueError("the fingerprint differs")

    own = {TRAIN, VALIDATION, INDEX, FACTS, *seals.OWN_FILES}
    added = [path for path in folder.iterdir() if path.name not in own]
    added += (path for path in train.iterdir() if path.name not in digests)
    added += (p for name in names for p in (train / name).iterdir() if not folders.is_image(p.name))
    seals.set_aside(folder, sorted(path.relative_to(folder) for path in added))

    indices = [ordered.index(name) for name in names]
    rows = [(name, content, indices[label]) for name, content, label in rows]
    facts["fingerprint"] = inventory.write_index(folder, rows, map(digests.__getitem__, ordered))
    write_text(folder / FACTS, json.dumps(facts))
    if ordered != names:
        console.say("Its classes were indexed as text (1, 10, 2), and now go by number.", "yellow")
    seals.seal(folder)


def _check_room(folder: Path) -> None:
    """Sealing replaces the hard links to the user's files by copies, which must fit on the disk."""
    statuses = (path.stat() for path in folder.rglob("*") if path.is_file())
    needed = sum(status.st_size for status in statuses if status.st_nlink > 1)
    if needed > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, f"Copies in place of its hard links need {needed / 1e9:.1f} GB")
