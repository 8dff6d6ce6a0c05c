"""Reading users' files and replacing our own, with errors that name the file."""

import errno
import gzip
import hashlib
import json
import os
import re
import shutil
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from dawnbench.system import console
from dawnbench.system.errors import UserError

MAX_JSON_BYTES = 256 * 2**20
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_stray(name: str) -> bool:
    """What macOS leaves in folders and archives."""
    return name in (".DS_Store", "__MACOSX") or name.startswith("._")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or is_stray(name)


def some(names: Sequence[str | Path]) -> str:
    """The first few of what may be a million files, for a message."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(str, names[:5])) + more


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, in order, without strays, and through links but into no folder twice."""
    visited = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_stray(name))
        yield Path(parent), folders, [name for name in files if not is_stray(name)]


@contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, gzipped or not: a browser may unpack a download and keep its name."""
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file


def impostor(path: Path) -> str | None:
    """What a failed download has left under a file's name, if it is one of the usual things."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(512)
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|\?xml)", start, re.IGNORECASE):
        return "is a web page (HTML), such as a server's error page, and not the data"
    if start.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, and not the data (`git lfs pull` fetches that)"
    return None if start else "is empty"


def damaged(path: Path, kind: str) -> UserError:
    """The error for a file that cannot be read as the kind that its name says."""
    if cause := impostor(path):
        return UserError(f"{path} is not {kind}: it {cause}. Download it again.")
    return UserError(f"{path} is cut off or not {kind}. Download it again.")


def read_json(path: Path) -> Any:
    """Parse a JSON file, gzipped or not."""
    try:
        with decompressed(path) as file:
            content = file.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
        return json.loads(content)
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is not valid JSON: {_json_fault(path, error)}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _json_fault(path: Path, error: Exception) -> str:
    if cause := impostor(path):
        return f"it {cause}"
    ends_early = isinstance(error, json.JSONDecodeError) and (
        error.pos == len(error.doc) or error.msg.startswith("Unterminated")
    )
    return f"it is cut off ({error})" if ends_early or isinstance(error, EOFError) else str(error)


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that a reader sees the old one or the new one."""
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:  # a full disk's error names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def drafts(path: Path) -> Iterator[Path]:
    """A temporary folder beside `path`. If its process is killed, `locked` clears it away."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f".draft-{path.name}-") as holder:
        yield Path(holder)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Fill a folder under another name; it appears at `path` whole or not at all."""
    with drafts(path) as holder:
        (draft := holder / "folder").mkdir()
        yield draft
        draft.rename(path)


@contextmanager
def filling_cache(action: str) -> Iterator[None]:
    """Say what could not be done when a disk fails, and how to go on."""
    try:
        yield
    except OSError as error:
        advice = " Free some space, or move the cache with DAWNBENCH_HOME."
        full = error.errno in DISK_FULL
        raise UserError(f"Cannot {action}: {error}.{advice if full else ''}") from None


def digest(*parts: str | bytes) -> str:
    """A SHA-256 that depends on where each part ends."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    total = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(2**20):
            total.update(block)
    return total.hexdigest()


def checksum_folder(root: Path) -> str:
    """A SHA-256 of the names and contents of a folder's files."""
    parts: list[str | bytes] = []
    for path in (root, *sorted(root.rglob("*"))):
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is a link or a special file. Only plain files can be used.")
        if path.is_file():
            parts += (os.fsencode(path.relative_to(root)), checksum(path))
    return digest(*parts)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only process that works on a place in the cache. Drafts of it, or in it, are dead."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.say(f"Waiting for another dawnbench, which is preparing {path.name}")
        lock.acquire()
    try:
        beside = path.parent.glob(".draft-*")
        own = (draft for draft in beside if draft.name.rpartition("-")[0] == f".draft-{path.name}")
        for draft in (*own, *path.glob(".draft-*")):
            shutil.rmtree(draft, ignore_errors=True)
        yield
    finally:
        lock.release()
