"""Finding the `train` and `val` folders of a user's unpacked data set, and copying the images."""

import os
import shutil
from pathlib import Path

from dawnbench.system import UserError, console
from dawnbench.system.files import first_few, is_hidden, only_one, walk
from dawnbench.tasks.imagenet import classes, labels

TRAIN_NAMES = ("train", "ILSVRC2012_img_train")
VALIDATION_NAMES = ("val", "validation", "ILSVRC2012_img_val")


def is_image(name: str) -> bool:
    """Hidden files do not count, because macOS leaves a `._x.JPEG` beside each `x.JPEG`."""
    return not name.startswith(".") and name.lower().endswith((".jpeg", ".jpg", ".png"))


def images(folder: Path) -> list[str]:
    return sorted(filter(is_image, (entry.name for entry in os.scandir(folder))))


def subfolders(folder: Path) -> list[str]:
    return sorted(e.name for e in os.scandir(folder) if e.is_dir() and not is_hidden(e.name))


def find(root: Path, max_classes: int) -> dict[str, Path]:
    """Find `train` and `val` under `root`, and a `labels` file if `val` has no class folders."""
    copies, label_files = {}, []
    for here, folders, _ in walk(root):
        label_files += labels.files_in(here)
        train = next((here / name for name in TRAIN_NAMES if name in folders), None)
        val = next((here / name for name in VALIDATION_NAMES if name in folders), None)
        if train and val and any(images(train / name) for name in subfolders(train)):
            copies[here] = train, val
        folders[:] = (f for f in folders if f[0] != "." and f not in TRAIN_NAMES + VALIDATION_NAMES)
    complete = [at for at, (train, _) in copies.items() if len(subfolders(train)) == max_classes]
    if not (copy := only_one(complete or list(copies), "class folders")):
        return {}
    train, val = copies[copy]
    _check_layout(train, val)
    found = {"train": train, "val": val}
    if flat := images(val):
        label_files += labels.files_in(val)
        found["labels"] = labels.choose(label_files, val, flat, classes.order(subfolders(train)))
    return found


def _check_layout(train: Path, val: Path) -> None:
    """Refuse misplaced images and empty classes. Skipping them would lose data or shift labels."""
    for split in (train, val):
        filled = [name for name in subfolders(split) if images(split / name)]
        if filled and (loose := images(split)):
            raise UserError(
                f"{split} has images in class folders, such as {filled[0]}, and outside them: "
                f"{first_few(loose)}. Move these into their classes' folders, or out of the split."
            )
        for folder in (split / name for name in subfolders(split)):
            if inner := next((name for name in subfolders(folder) if images(folder / name)), None):
                raise UserError(
                    f"{folder / inner} holds images, but is a folder within a class's. "
                    f"Move them up into {folder.name}, or out of the split."
                )
        if split == train and (empty := sorted(set(subfolders(train)) - set(filled))):
            raise UserError(
                f"These folders of {train} hold no images, so the indices of the classes are in "
                f"doubt: {first_few(empty)}. Fill them or remove them."
            )


def copy_classes(source: Path, target: Path) -> None:
    names = subfolders(source)
    with console.activity(f"Copying {source}", len(names), quiet=True) as activity:
        for done, name in enumerate(names):
            activity.update(done)
            copy_images(source / name, target / name)


def copy_images(source: Path, target: Path) -> None:
    """Copy and never link: a local run could write through a link to the user's file."""
    if names := images(source):
        target.mkdir(exist_ok=True)
    for name in names:
        shutil.copyfile(source / name, target / name)
