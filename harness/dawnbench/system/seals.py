"""Seals: what a folder of the cache held when it was made, and putting it back to that.

A seal has a row for each folder, with its entries' stamps and its files' checksums. A file is read
only if its stamp has changed, and no program can write to a file and keep its time of change.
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
from typing import NamedTuple

from dawnbench.system import console, paths
from dawnbench.system.files import checksum, drafts, filling_cache, locked, new_folder, some

NAME, NEW_SEAL, NEW_FILE = OWN = ".seal", ".seal-new", ".seal-copy"
# So little is read whole every time, which also finds what a failing disk has done to it.
FEW_FILES, FEW_BYTES = 16, 256 * 2**20
UNREADABLE = (OSError, EOFError, ValueError, TypeError, zlib.error)

Fill = Callable[[Path], object]
Spares = Callable[[Path], Iterable[Path]]
"""Given a file's path within its folder, other files that may have its content."""


class Row(NamedTuple):
    folder: str
    stamps: dict[str, str]
    checksums: dict[str, str]
    always_read: bool


def ensure(folder: Path, fill: Fill, lock: Path | None = None) -> bool:
    """Have a folder be as `fill` made it, now or earlier. False if `fill` had to be called."""
    if is_intact(folder):
        return True
    with filling_cache(f"prepare {folder}"), locked(lock or folder):
        if is_sealed(folder):
            if not (damaged := mend(folder)):
                return True
            console.say(f"{describe(folder, damaged)}. Making it again.", "yellow")
        make(folder, fill)
    return False


def describe(folder: Path, damaged: list[Path]) -> str:
    return f"Changed or missing in {folder}: {some(sorted(damaged))}"


def is_intact(folder: Path) -> bool:
    """It changes nothing, and so needs no lock."""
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
    """Fill and seal a folder. One that exists keeps its good files, as a run may be using them."""
    with drafts(folder) if folder.exists() else new_folder(folder) as draft:
        fill(draft)
        seal(draft)
        if folder.exists():
            (draft / NAME).replace(folder / NAME)
            _restore(folder, lambda name: [draft / name], os.replace)


def seal(folder: Path) -> None:
    """Record a folder as it is, once it shares no file with anything outside it."""
    first = list(islice(filter(Path.is_file, folder.rglob("*")), FEW_FILES + 1))
    few = len(first) <= FEW_FILES and sum(path.stat().st_size for path in first) <= FEW_BYTES

    def rows(here: Path) -> Iterator[Row]:
        where, checksums, inner = str(here.relative_to(folder)), {}, []
        activity.update(note=where)
        for name in _stamps(folder, where):
            if _is_shared(path := here / name):
                _copy(folder, path, path)
            if path.is_dir():
                inner.append(path)
            else:
                checksums[name] = checksum(path)
        yield Row(where, _stamps(folder, where), checksums, few)
        for path in inner:
            yield from rows(path)

    with console.activity("Recording the files", quiet=True) as activity:
        _write(folder, rows(folder))


def mend(folder: Path, spares: Spares = lambda _: ()) -> list[Path]:
    """Take out what was added, and put back what a spare has. Gives the files still damaged."""
    mended, damaged = _restore(folder, spares, partial(_copy, folder))
    if mended:
        console.say(f"{describe(folder, mended)}. Copied again from your files.", "yellow")
    return damaged


def set_aside(folder: Path, added: list[Path]) -> None:
    """Move these out of a folder. They are kept, since someone may have put work into them."""
    if not added:
        return
    place = paths.cache("set-aside", f"{folder.parent.name}-{folder.name}")
    for name in added:
        with drafts(target := place / name) as older:
            if os.path.lexists(target):
                target.rename(older / "older")
            shutil.move(folder / name, target)
    console.say(f"Not part of {folder}: {some(added)}. Moved to {place}.", "yellow")


def _restore(
    folder: Path, spares: Spares, bring: Callable[[Path, Path], None]
) -> tuple[list[Path], list[Path]]:
    """The files that were taken from a spare, and those for which there was none."""
    mended: list[Path] = []
    damaged: list[Path] = []

    def restored(row: Row) -> Row:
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
            whole = _holds(path := here / name, known, unlock=True)
            if not whole or _is_shared(path):
                spare = next((s for s in spares(where / name) if _holds(s, known)), None)
                if not whole:
                    (mended if spare else damaged).append(where / name)
                if not (whole or spare):
                    continue
                bring(spare or path, path)
            row.stamps[name] = _stamp(path.lstat())
        return row

    with console.activity("Checking the cached files", quiet=True) as activity:
        _write(folder, map(restored, _rows(folder)))
    return mended, damaged


def _holds(path: Path, known: str, unlock: bool = False) -> bool:
    """`unlock` is for the cache's own files: a container's root obeys their modes."""
    try:
        if unlock and not path.stat().st_mode & stat.S_IRUSR and not _is_shared(path):
            path.chmod(path.stat().st_mode | stat.S_IRUSR)
        return path.is_file() and checksum(path) == known
    except OSError:
        return False


def _is_shared(path: Path) -> bool:
    """Whether writing to it would change a file somewhere else."""
    status = path.lstat()
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink > 1)


def _copy(folder: Path, source: Path, target: Path) -> None:
    """Under another name first, so that the target is never written to."""
    (draft := folder / NEW_FILE).unlink(missing_ok=True)
    if source.is_dir():
        shutil.copytree(source, draft)
        target.unlink()
    else:
        shutil.copyfile(source, draft)
    draft.replace(target)


def _stamps(folder: Path, inner: str) -> dict[str, str]:
    own = OWN if inner == "." else ()
    with os.scandir(folder / inner) as entries:
        return {e.name: _stamp(e.stat(follow_symlinks=False)) for e in entries if e.name not in own}


def _stamp(status: os.stat_result) -> str:
    if stat.S_ISREG(status.st_mode):
        return f"file {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    if stat.S_ISDIR(status.st_mode):
        return "folder" if status.st_mode & 0o500 == 0o500 else "folder locked"
    return "other"


def _rows(folder: Path) -> Iterator[Row]:
    """Each before those of the folders in it. gzip's checksum tells if the seal is damaged."""
    with gzip.open(folder / NAME) as file:
        yield Row(*json.loads(file.readline()))
        yield from (Row(*json.loads(line)) for line in file)


def _write(folder: Path, rows: Iterable[Row]) -> None:
    with gzip.open(folder / NEW_SEAL, "wt", compresslevel=1, encoding="ascii") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    (folder / NEW_SEAL).replace(folder / NAME)
