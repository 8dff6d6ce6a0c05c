"""A task's data in the cache: found or downloaded, prepared once, and checked before each use."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dawnbench.data import downloads, origins
from dawnbench.data.downloads import Download
from dawnbench.system import console, paths, seals
from dawnbench.system.errors import UserError
from dawnbench.system.files import (
    checksum,
    digest,
    filling_cache,
    is_hidden,
    locked,
    read_json,
    walk,
    write_text,
)
from dawnbench.tasks import Task, Validation, unsealed

SMOKE = "smoke-1"


@dataclass(frozen=True)
class Dataset:
    task: Task
    folder: Path
    fingerprint: str
    from_published_files: bool
    prepare_seconds: float

    @property
    def official(self) -> bool:
        return self.from_published_files or self.fingerprint == self.task.rules.fingerprint

    @property
    def train(self) -> Path:
        return self.folder / "train"

    @cached_property
    def validation(self) -> Validation:
        return self.task.validation(self.folder)


def supply_command(task: Task) -> str:
    return f"dawnbench data {task.name} --from PATH"


def prepared(task: Task) -> Dataset | None:
    """What the cache says of the task's data. To read the data itself, `obtain` it."""
    return _described(task, folder) if (folder := _in_use(task)) else None


def to_download(task: Task) -> list[Download]:
    wanted = [] if prepared(task) else task.rules.downloads
    return [download for download in wanted if download.urls and not download.path.exists()]


def must_be_brought(task: Task) -> bool:
    return not all(download.urls for download in task.rules.downloads)


def describe(task: Task, names: Iterable[str]) -> str:
    """These files, and what may stand in their place."""
    return "; or ".join(filter(None, [", ".join(dict.fromkeys(names)), task.unpacked_as]))


def obtain(task: Task) -> Dataset:
    """The data in use, as it was prepared: whatever has happened to it is mended or named."""
    return _checked(task, folder) if (folder := _in_use(task)) else fetch(task)


def fetch(task: Task) -> Dataset:
    """Put an official copy in use: one that is in the cache already, or else a download."""
    for facts in sorted(paths.cache("data", task.name).glob("*/dataset.json")):
        if (dataset := _described(task, facts.parent)) and dataset.official:
            try:
                if (dataset := _checked(task, dataset.folder)).official:
                    return _put_in_use(dataset)
            except UserError as error:
                console.say(str(error), "yellow")
    if must_be_brought(task):
        raise UserError(
            f"{task.name} cannot be downloaded for you. Run `{supply_command(task)}`, where PATH "
            f"holds {describe(task, layouts(task)[0])}.\n{downloads.TRY_SMOKE}"
        )
    files = {d.file: downloads.fetch(d, supply_command(task)) for d in task.rules.downloads}
    return _take(task, files)


def supply(task: Task, root: Path, found: dict[str, Path]) -> Dataset | None:
    """Make the task's data from the user's files, if they include any."""
    for names in layouts(task):
        if names and all(name in found for name in names):
            return _take(task, {name: found[name] for name in names})
    if unpacked := task.find_unpacked(root):
        return _take(task, unpacked)
    for names in sorted(layouts(task), key=lambda names: -len(found.keys() & names)):
        if have := [name for name in names if name in found]:
            missing = ", ".join(name for name in names if name not in found)
            raise UserError(f"Found {found[have[0]]}, but {task.name} also needs {missing}.")
    return None


def smoke(task: Task) -> Dataset:
    folder = paths.cache("data", task.name) / SMOKE
    seals.ensure(folder, _filler(task, task.generate, "made-up", published=False), folder.parent)
    return _open(task, folder)


def layouts(task: Task) -> list[list[str]]:
    """The sets of files that the task's data can be made from."""
    return [[download.file for download in task.rules.downloads], *task.rules.also_from]


def search(root: Path, names: Iterable[str]) -> dict[str, Path]:
    """Files of these names anywhere under a folder. Two that differ are an error."""
    if not root.exists():
        raise UserError(f"{root} does not exist.")
    wanted = set(names)
    if not root.is_dir():
        return {root.name: root} if root.name in wanted else {}
    found: dict[str, Path] = {}
    for parent, _, files in walk(root):
        for name in wanted.intersection(files):
            path = parent / name
            if found.setdefault(name, path) != path and checksum(found[name]) != checksum(path):
                raise UserError(f"{found[name]} and {path} differ. Name the folder of one of them.")
    return found


def _in_use(task: Task) -> Path | None:
    pointer = paths.cache("data", task.name) / "current"
    name = pointer.read_bytes().strip() if pointer.exists() else None
    return next((path for path in pointer.parent.iterdir() if os.fsencode(path.name) == name), None)


def _put_in_use(dataset: Dataset) -> Dataset:
    write_text(dataset.folder.with_name("current"), dataset.folder.name)
    return dataset


def _take(task: Task, files: dict[str, Path]) -> Dataset:
    name, fill = _recipe(task, files)
    folder = paths.cache("data", task.name) / name
    with filling_cache(f"prepare {task.name}"), locked(folder.parent):
        # Without an origin it may be an earlier version's, which read these files in another way.
        kept = folder.exists() and (origins.known(folder) is not None or name == _published(task))
        if not kept or _fault(task, folder, files):
            seals.make(folder, fill)
        origins.record(folder, files)
    return _put_in_use(_open(task, folder))


def _published(task: Task) -> str:
    """The name of the copy that is made from the published files."""
    return digest(*(download.checksums[0] for download in task.rules.downloads))[:16]


def _recipe(task: Task, files: dict[str, Path]) -> tuple[str, seals.Fill]:
    """The name of the copy that these files make, and what makes it."""
    with console.activity(f"Checking the files of {task.name}", quiet=True):
        published = bool(files) and all(
            download.file in files and download.matches(files[download.file])
            for download in task.rules.downloads
        )
        # Each copy has a folder of its own, so supplying another never disturbs a run in progress.
        name = _published(task) if published else digest(*map(_identity, files.values()))[:16]
    return name, _filler(task, lambda out: task.prepare(files, out), "the", published)


def _checked(task: Task, folder: Path) -> Dataset:
    if not seals.is_intact(folder):
        with filling_cache(f"mend {task.name}"), locked(folder.parent):
            if (files := origins.known(folder)) is None:
                files = {download.file: download.path for download in task.rules.downloads}
            if fault := _fault(task, folder, files):
                seals.make(folder, _again(task, folder, files, fault))
    return _open(task, folder)


def _fault(task: Task, folder: Path, files: dict[str, Path]) -> str | None:
    """Mend what needs no preparing anew, and say what is still wrong."""
    if seals.is_intact(folder):
        return None
    if not seals.is_sealed(folder):
        at_hand = folder.name == _published(task) and all(map(Path.exists, files.values()))
        return unsealed.adopt(task, folder, at_hand or origins.known(folder) is not None)
    damaged = seals.mend(folder, lambda name: (f.joinpath(*name.parts[1:]) for f in files.values()))
    return seals.describe(folder, damaged) if damaged else None


def _again(task: Task, folder: Path, files: dict[str, Path], fault: str) -> seals.Fill:
    """What makes a damaged copy anew, if its sources are as they were."""
    if all(path.exists() for path in files.values()):
        name, fill = _recipe(task, files)
        if name == folder.name:
            console.say(f"{fault}. Preparing it again.", "yellow")
            return fill
    official = "" if must_be_brought(task) else f" or `dawnbench data {task.name} --official`"
    raise UserError(
        f"{fault}. The files that it was made from are not at hand as they were. "
        f"Run `{supply_command(task)}`{official}."
    )


def _identity(path: Path) -> str:
    """A file's checksum. A folder is too large to read for this: its files' sizes and dates do."""
    if not path.is_dir():
        return checksum(path)
    try:
        entries = sorted(
            (e for e in os.scandir(path) if not is_hidden(e.name)), key=lambda e: e.name
        )
        return digest(*(digest(os.fsencode(entry.name), _stamp(entry)) for entry in entries))
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _stamp(entry: os.DirEntry[str]) -> str:
    if entry.is_dir():
        return _identity(Path(entry))
    return f"{entry.stat().st_size} {entry.stat().st_mtime_ns}"


def _filler(task: Task, write: Callable[[Path], str], kind: str, published: bool) -> seals.Fill:
    def fill(draft: Path) -> None:
        with console.activity(f"Preparing {kind} data for {task.name}"):
            began = time.monotonic()
            facts = {
                "fingerprint": write(draft),
                "from_published_files": published,
                "prepare_seconds": round(time.monotonic() - began, 3),
            }
            write_text(draft / "dataset.json", json.dumps(facts))

    return fill


def _described(task: Task, folder: Path) -> Dataset | None:
    with suppress(UserError, TypeError):
        return _open(task, folder)
    return None


def _open(task: Task, folder: Path) -> Dataset:
    return Dataset(task, folder, **read_json(folder / "dataset.json"))
