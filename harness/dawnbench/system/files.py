"""Reading users' files and replacing our own, with errors that name the file."""

import errno
import gzip
import hashlib
import json
import os
import re
import threading
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from dawnbench.system.errors import UserError

MAX_JSON_BYTES = 256 * 2**20
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_macos_litter(name: str) -> bool:
    return name in (".DS_Store", "__MACOSX") or name.startswith("._")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or is_macos_litter(name)


def first_few(names: Sequence[str | Path]) -> str:
    """List at most five names for a message, as in "a, b, c, d, e and 1,000 more"."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(str, names[:5])) + more


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but sorted and without macOS's files. It follows links, and cannot loop."""
    visited = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_macos_litter(name))
        yield Path(parent), folders, [name for name in files if not is_macos_litter(name)]


def only_one(folders: Sequence[Path], content: str) -> Path | None:
    """Return the folder in which a search found `content`, if any. Two are an error."""
    if len(folders) > 1:
        raise UserError(f"{folders[0]} and {folders[1]} both hold {content}. Name one of them.")
    return folders[0] if folders else None


@contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that may be gzipped. The name is no guide: a browser may have unpacked it."""
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file


def failed_download(path: Path) -> str | None:
    """If the file is what a failed download typically leaves, describe it, as in "is empty"."""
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
    """Return the error for a file that cannot be read as `kind`, such as "a zip file"."""
    if cause := failed_download(path):
        return UserError(f"{path} is not {kind}: it {cause}. Download it again.")
    return UserError(f"{path} is cut off or not {kind}. Download it again.")


def read_json(path: Path, lines: bool = False) -> Any:
    """Parse a JSON file, gzipped or not. With `lines`, an object on each line gives a list."""
    try:
        with decompressed(path) as file:
            content = file.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
        if lines and re.search(rb"(?m)^\{.*\}\s*\n\{", content[: 2**20].removeprefix(BOM_UTF8)):
            return [json.loads(line) for line in content.splitlines() if line.strip()]
        return json.loads(content)
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is not valid JSON: {_json_fault(path, error)}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _json_fault(path: Path, error: Exception) -> str:
    if cause := failed_download(path):
        return f"it {cause}"
    ends_early = isinstance(error, json.JSONDecodeError) and (
        error.pos == len(error.doc) or error.msg.startswith("Unterminated")
    )
    return f"it is cut off ({error})" if ends_early or isinstance(error, EOFError) else str(error)


def write_text(path: Path, text: str) -> None:
    """Replace a file atomically, so that a reader never sees it half written."""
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
    """Make a temporary folder beside `path`. After a kill, `cache.locked` deletes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f".draft-{path.name}-") as holder:
        yield Path(holder)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder to fill, and rename it to `path` if the block succeeds."""
    with drafts(path) as holder:
        (draft := holder / "folder").mkdir()
        yield draft
        draft.rename(path)


def digest(*parts: str | bytes) -> str:
    """Hash the parts with SHA-256, such that ("ab", "c") and ("a", "bc") differ."""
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
    parts: list[str | bytes] = []
    for path in (root, *sorted(root.rglob("*"))):
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is a link or a special file. Only plain files can be used.")
        if path.is_file():
            parts += (os.fsencode(path.relative_to(root)), checksum(path))
    return digest(*parts)
