"""Detecting and undoing changes to a folder of the cache, such as a run's writes to its data.

A folder's seal is its manifest, the file `.seal`. It records each file's checksum and its stamp:
size, inode, mtime and ctime. No program can write to a file and keep its ctime, so a check only
needs to read the files whose stamps have changed.
"""

import gzip
import json
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dawnbench.system import cache, console, paths
from dawnbench.system.files import checksum, drafts, first_few, new_folder, read_json, write_text

NAME, NEW_SEAL, NEW_FILE = OWN_FILES = ".seal", ".seal-new", ".seal-copy"
# A folder within these limits is read in full at every check, which also finds disk errors.
FEW_FILES, FEW_BYTES = 16, 256 * 2**20
UNREADABLE = (OSError, EOFError, ValueError, TypeError, zlib.error)

Fill = Callable[[Path], object]
Backups = Callable[[Path], Iterable[Path]]
"""Maps a path such as train/cat/1.jpg to the files outside the folder that may be copies of it."""


class Line(NamedTuple):
    """One line of a seal. It lists one subfolder, and comes after the line of its parent."""

    folder: str
    stamps: dict[str, str]
    checksums: dict[str, str]
    always_read: bool


def ensure(folder: Path, fill: Fill, lock: Path | None = None) -> None:
    """Build the folder with `fill` if it is missing, or if it is damaged beyond repair."""

    def build() -> None:
        if is_sealed(folder):
            if not (fault := repair(folder)):
                return
            console.say(f"{fault}. Making it again.", "yellow")
        make(folder, fill)

    cache.ensure(lock or folder, f"prepare {folder}", partial(is_intact, folder), build)


def ensure_output(folder: Path, produce: Callable[[Path], Any]) -> tuple[Path, dict[str, Any]]:
    """Cache the output of a slow step. `produce` makes the folder `out` and returns a record.

    Return `out` and the fields of that pydantic record, with `cached` true if the step did not run.
    """
    cached = True

    def fill(draft: Path) -> None:
        nonlocal cached
        cached = False
        write_text(draft / "facts.json", produce(draft / "out").model_dump_json())

    ensure(folder, fill)
    return folder / "out", read_json(folder / "facts.json") | {"cached": cached}


def describe(folder: Path, damaged: list[Path]) -> str:
    return f"Changed or missing in {folder}: {first_few(sorted(damaged))}"


def is_intact(folder: Path) -> bool:
    """Compare the folder with its seal. This only reads, so it needs no lock."""
    try:
        for row in _rows(folder):
            here, read = folder / row.folder, row.checksums if row.always_read else {}
            if _stamps(folder, row.folder) != row.stamps:
                return False
            if any(checksum(here / name) != known for name, known in read.items()):
                return False
    except UNREADABLE:
        return False
    return True


def is_sealed(folder: Path) -> bool:
    try:
        return sum(1 for _ in _rows(folder)) > 0
    except UNREADABLE:
        return False


def make(folder: Path, fill: Fill) -> None:
    """Fill and seal a folder. If it exists, its good files stay, as a run may be using them."""
    with drafts(folder) if folder.exists() else new_folder(folder) as draft:
        fill(draft)
        seal(draft)
        if folder.exists():
            (draft / NAME).replace(folder / NAME)
            _restore(folder, lambda name: [draft / name], os.replace)


def seal(folder: Path) -> None:
    """Write the folder's seal. Links become copies first, so that writes cannot leave it."""
    first = list(islice(filter(Path.is_file, folder.rglob("*")), FEW_FILES + 1))
    few = len(first) <= FEW_FILES and sum(path.stat().st_size for path in first) <= FEW_BYTES

    def rows(where: Path) -> Iterator[Line]:
        activity.update(note=str(where))
        inside = [folder / where / name for name in _stamps(folder, str(where))]
        for link in filter(_is_link, inside):
            _copy(folder, link, link)
        checksums = {path.name: checksum(path) for path in inside if not path.is_dir()}
        yield Line(str(where), _stamps(folder, str(where)), checksums, few)
        for name in (path.name for path in inside if path.name not in checksums):
            yield from rows(where / name)

    with console.activity("Recording the files", quiet=True) as activity:
        _write(folder, rows(Path()))


def repair(folder: Path, backups: Backups = lambda _: ()) -> str | None:
    """Move added files out and restore changed ones from backups. Describe any damage left."""
    restored, damaged = _restore(folder, backups, partial(_copy, folder))
    if restored:
        console.say(f"{describe(folder, restored)}. Copied again from your files.", "yellow")
    return describe(folder, damaged) if damaged else None


def set_aside(folder: Path, added: list[Path]) -> None:
    """Move files out of a folder. They are not deleted, since they may be someone's work."""
    if not added:
        return
    place = paths.cache("set-aside", f"{folder.parent.name}-{folder.name}")
    for name in added:
        with drafts(target := place / name) as older:
            if os.path.lexists(target):
                target.rename(older / "older")
            shutil.move(folder / name, target)
    console.say(f"Not part of {folder}: {first_few(added)}. Moved to {place}.", "yellow")


def _restore(
    folder: Path, backups: Backups, replace: Callable[[Path, Path], None]
) -> tuple[list[Path], list[Path]]:
    """Return the changed files that were restored from a backup, and those that have none."""
    restored: list[Path] = []
    damaged: list[Path] = []

    def restore(row: Line) -> Line:
        here, where = folder / row.folder, Path(row.folder)
        activity.update(note=row.folder)
        here.mkdir(exist_ok=True)
        here.chmod(here.stat().st_mode | stat.S_IRWXU)
        found = _stamps(folder, row.folder)
        kinds = {name: stamp.split()[0] for name, stamp in row.stamps.items()}
        set_aside(folder, [where / n for n in sorted(found) if found[n].split()[0] != kinds.get(n)])
        for name, known in row.checksums.items():
            if found.get(name) == row.stamps[name] and not row.always_read:
                continue
            intact = _has_checksum(path := here / name, known, make_readable=True)
            if not intact or _is_link(path):
                backup = next((b for b in backups(where / name) if _has_checksum(b, known)), None)
                if not intact:
                    (restored if backup else damaged).append(where / name)
                if not (intact or backup):
                    continue
                replace(backup or path, path)
            row.stamps[name] = _stamp(path.lstat())
        return row

    with console.activity("Checking the cached files", quiet=True) as activity:
        _write(folder, map(restore, _rows(folder)))
    return restored, damaged


def _has_checksum(path: Path, known: str, make_readable: bool = False) -> bool:
    """The cache's own files are made readable, since even a container's root obeys their modes."""
    try:
        if make_readable and not path.stat().st_mode & stat.S_IRUSR and not _is_link(path):
            path.chmod(path.stat().st_mode | stat.S_IRUSR)
        return path.is_file() and checksum(path) == known
    except OSError:
        return False


def _is_link(path: Path) -> bool:
    """Hard links count too: writing to one changes a file somewhere else."""
    status = path.lstat()
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink > 1)


def _copy(folder: Path, source: Path, target: Path) -> None:
    """Copy and then rename, because writing to the target might write through a link."""
    (draft := folder / NEW_FILE).unlink(missing_ok=True)
    if source.is_dir():
        shutil.copytree(source, draft)
        target.unlink()
    else:
        shutil.copyfile(source, draft)
    draft.replace(target)


def _stamps(folder: Path, inner: str) -> dict[str, str]:
    own = OWN_FILES if inner == "." else ()
    with os.scandir(folder / inner) as entries:
        return {e.name: _stamp(e.stat(follow_symlinks=False)) for e in entries if e.name not in own}


def _stamp(status: os.stat_result) -> str:
    if stat.S_ISREG(status.st_mode):
        return f"file {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    if stat.S_ISDIR(status.st_mode):
        return "folder" if status.st_mode & 0o500 == 0o500 else "folder locked"
    return "other"


def _rows(folder: Path) -> Iterator[Line]:
    """A damaged seal fails gzip's checksum, and an empty one fails on its first line."""
    with gzip.open(folder / NAME) as file:
        yield Line(*json.loads(file.readline()))
        yield from (Line(*json.loads(line)) for line in file)


def _write(folder: Path, rows: Iterable[Line]) -> None:
    with gzip.open(folder / NEW_SEAL, "wt", compresslevel=1, encoding="ascii") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    (folder / NEW_SEAL).replace(folder / NAME)
