"""Reading users' files and replacing our own, with errors that name the file."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dawnbench import console
from dawnbench.errors import UserError

MAX_JSON_BYTES = 256 * 2**20


def read_json(path: Path) -> Any:
    """Parse a JSON file, gzipped if its name says so."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
        return json.loads(content)
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that a reader sees the old one or the new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Fill a folder under another name; it appears at `path` whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".draft-") as holder:
        draft = Path(holder, "folder")
        draft.mkdir()
        yield draft
        draft.rename(path)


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
    """Be the only process that works on a place in the cache."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.say(f"Waiting for another dawnbench, which is preparing {path.name}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
