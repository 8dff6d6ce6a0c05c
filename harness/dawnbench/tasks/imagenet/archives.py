"""Reading tar archives as a stream, without trusting the names in them."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from dawnbench.errors import UserError

Members = Iterator[tuple[PurePosixPath, IO[bytes]]]


@contextmanager
def opened(archive: Path) -> Iterator[Members]:
    try:
        with archive.open("rb") as file:
            yield members(file)
    except (tarfile.TarError, EOFError, zlib.error):
        raise UserError(f"{archive} is cut off or not a tar archive. Download it again.") from None


def members(file: IO[bytes]) -> Members:
    """The plain files, less any whose path has a hidden part or `..`."""
    with tarfile.open(fileobj=file) as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # it would remember them all
            path = PurePosixPath(member.name)
            hidden = any(part.startswith(".") for part in path.parts)
            if member.isfile() and not hidden and (content := tar.extractfile(member)):
                yield path, content


def write(content: IO[bytes], folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / name).open("wb") as file:
        shutil.copyfileobj(content, file)
