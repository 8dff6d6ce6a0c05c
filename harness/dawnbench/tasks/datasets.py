"""A task's data in the cache: supplied or downloaded, prepared once, and checked before each use.

Each copy has its own folder, `data/TASK/HASH`, so supplying another never disturbs a run. The file
`data/TASK/current` names the copy in use.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from dawnbench.data import downloads
from dawnbench.data.downloads import Download
from dawnbench.system import UserError, cache, console, paths, seals
from dawnbench.system.files import checksum, digest, is_hidden, read_json, walk, write_text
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
    """Look up the copy in use without checking its files. To read the data, call `obtain`."""
    return _open_if_readable(task, folder) if (folder := _current_folder(task)) else None


def to_download(task: Task) -> list[Download]:
    wanted = [] if prepared(task) else task.rules.downloads
    return [download for download in wanted if download.urls and not download.path.exists()]


def is_manual_download(task: Task) -> bool:
    return not all(download.urls for download in task.rules.downloads)


def describe(task: Task, names: Iterable[str]) -> str:
    """List these file names and the task's other accepted forms, for a message."""
    return "; or ".join(filter(None, [", ".join(dict.fromkeys(names)), task.unpacked_as]))


def obtain(task: Task) -> Dataset:
    """Return the copy in use, checked and repaired. If there is none, download the data."""
    return _verify(task, folder) if (folder := _current_folder(task)) else fetch(task)


def fetch(task: Task) -> Dataset:
    """Switch to an official copy, downloading it unless the cache has one already."""
    for facts in sorted(paths.cache("data", task.name).glob("*/dataset.json")):
        if (dataset := _open_if_readable(task, facts.parent)) and dataset.official:
            try:
                if _verify(task, facts.parent).official:
                    return _make_current(task, facts.parent)
            except UserError as error:
                console.say(str(error), "yellow")
    if is_manual_download(task):
        raise UserError(
            f"{task.name} cannot be downloaded for you. Run `{supply_command(task)}`, where PATH "
            f"holds {describe(task, layouts(task)[0])}.\n{downloads.TRY_SMOKE}"
        )
    files = {d.file: downloads.fetch(d, supply_command(task)) for d in task.rules.downloads}
    return _import(task, files)


def supply(task: Task, root: Path, found: dict[str, Path]) -> Dataset | None:
    """Prepare the data from the user's files under `root`. Return None if they hold none."""
    for names in layouts(task):
        if names and all(name in found for name in names):
            return _import(task, {name: found[name] for name in names})
    if unpacked := task.find_unpacked(root):
        return _import(task, unpacked)
    for names in sorted(layouts(task), key=lambda names: -len(found.keys() & names)):
        if have := [name for name in names if name in found]:
            missing = ", ".join(name for name in names if name not in found)
            raise UserError(f"Found {found[have[0]]}, but {task.name} also needs {missing}.")
    return None


def smoke(task: Task) -> Dataset:
    folder = paths.cache("data", task.name) / SMOKE
    seals.ensure(folder, partial(_prepare, task, folder, None), folder.parent)
    return _open(task, folder)


def layouts(task: Task) -> list[list[str]]:
    """List the alternative sets of file names from which the task's data can be prepared."""
    return [[download.file for download in task.rules.downloads], *task.rules.also_from]


def search(root: Path, names: Iterable[str]) -> dict[str, Path]:
    """Find files by name anywhere under `root`. Two of one name must have the same content."""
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


def _current_folder(task: Task) -> Path | None:
    pointer = paths.cache("data", task.name) / "current"
    name = pointer.read_bytes().strip() if pointer.exists() else None
    return next((path for path in pointer.parent.iterdir() if os.fsencode(path.name) == name), None)


def _make_current(task: Task, folder: Path) -> Dataset:
    dataset = _open(task, folder)
    write_text(folder.with_name("current"), folder.name)
    return dataset


def _import(task: Task, files: dict[str, Path]) -> Dataset:
    """Prepare a copy from these files, unless the cache has it already, and switch to it."""
    folder = _folder_for(task, files)
    absolute = {key: path.absolute() for key, path in files.items()}

    def is_ready() -> bool:
        return cache.sources(folder) == absolute and seals.is_intact(folder)

    def build() -> None:
        # A copy with no recorded sources is from before 0.3.0, which read some files differently.
        reusable = cache.sources(folder) is not None or folder == _published_folder(task)
        if not (reusable and folder.exists()) or _repair(task, folder, files):
            seals.make(folder, partial(_prepare, task, folder, files))
        cache.record_sources(folder, files)

    cache.ensure(folder.parent, f"prepare {task.name}", is_ready, build)
    return _make_current(task, folder)


def _verify(task: Task, folder: Path) -> Dataset:
    """Check a copy. If it is damaged, repair it or prepare it again from its sources."""

    def repair() -> None:
        files = cache.sources(folder) or {d.file: d.path for d in task.rules.downloads}
        if not (fault := _repair(task, folder, files)):
            return
        if not all(map(Path.exists, files.values())) or _folder_for(task, files) != folder:
            official = f" or `dawnbench data {task.name} --official`"
            raise UserError(
                f"{fault}. The files that it was made from are not at hand as they were. "
                f"Run `{supply_command(task)}`{'' if is_manual_download(task) else official}."
            )
        console.say(f"{fault}. Preparing it again.", "yellow")
        seals.make(folder, partial(_prepare, task, folder, files))

    cache.ensure(folder.parent, f"mend {task.name}", partial(seals.is_intact, folder), repair)
    return _open(task, folder)


def _repair(task: Task, folder: Path, files: dict[str, Path]) -> str | None:
    """Repair what can be without preparing the data again, and describe any damage left."""
    if seals.is_sealed(folder):
        return seals.repair(folder, lambda at: (f.joinpath(*at.parts[1:]) for f in files.values()))
    downloaded = folder == _published_folder(task) and all(map(Path.exists, files.values()))
    return unsealed.adopt(task, folder, downloaded or cache.sources(folder) is not None)


def _prepare(task: Task, folder: Path, files: dict[str, Path] | None, out: Path) -> None:
    """Fill `out`, the draft of `folder`. With `files=None`, generate the smoke data."""
    kind = "made-up" if files is None else "the"
    with console.activity(f"Preparing {kind} data for {task.name}"):
        began = time.monotonic()
        facts = {
            "fingerprint": task.generate(out) if files is None else task.prepare(files, out),
            "from_published_files": bool(files) and folder == _published_folder(task),
            "prepare_seconds": round(time.monotonic() - began, 3),
        }
        write_text(out / "dataset.json", json.dumps(facts))


def _published_folder(task: Task) -> Path:
    checksums = (download.checksums[0] for download in task.rules.downloads)
    return paths.cache("data", task.name) / digest(*checksums)[:16]


def _folder_for(task: Task, files: dict[str, Path]) -> Path:
    with console.activity(f"Checking the files of {task.name}", quiet=True):
        published = {download.file: download for download in task.rules.downloads}
        if files.keys() == published.keys() and all(published[n].matches(files[n]) for n in files):
            return _published_folder(task)
        return paths.cache("data", task.name) / digest(*map(_identity, files.values()))[:16]


def _identity(path: Path) -> str:
    """Hash a file's content. For a folder, hash only its files' names, sizes and mtimes."""
    if not path.is_dir():
        return checksum(path)

    def stamp(entry: os.DirEntry[str]) -> str:
        if entry.is_dir():
            return _identity(Path(entry))
        return f"{entry.stat().st_size} {entry.stat().st_mtime_ns}"

    try:
        entries = {e.name: e for e in os.scandir(path) if not is_hidden(e.name)}
        return digest(*(digest(os.fsencode(n), stamp(entries[n])) for n in sorted(entries)))
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _open_if_readable(task: Task, folder: Path) -> Dataset | None:
    with suppress(UserError, TypeError):
        return _open(task, folder)
    return None


def _open(task: Task, folder: Path) -> Dataset:
    return Dataset(task, folder, **read_json(folder / "dataset.json"))
