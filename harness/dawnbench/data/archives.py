"""Reading tar and zip archives as streams, without trusting the names or sizes in them."""

import gzip
import io
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from dawnbench.system.errors import UserError
from dawnbench.system.files import damaged, decompressed, is_hidden

Members = Iterator[tuple[PurePosixPath, IO[bytes]]]
# Of the real data, SQuAD as parquet expands the most: about six times.
MAX_EXPANSION, SPARE_BYTES = 20, 64 * 2**20


def check_expansion(archive: Path, size: int) -> None:
    if size > SPARE_BYTES and size > SPARE_BYTES + MAX_EXPANSION * archive.stat().st_size:
        raise UserError(
            f"{archive} expands beyond the limit of {MAX_EXPANSION} times its size plus "
            f"{SPARE_BYTES >> 20} MiB. If you trust it, unpack it yourself and supply the folder."
        )


class _Bounded:
    """An archive's bytes, as far as it may expand. Headers count: tarfile reads them whole."""

    def __init__(self, archive: Path, file: IO[bytes]) -> None:
        self._archive, self._file, self.tell = archive, file, file.tell
        self.last_read = b""

    def read(self, size: int) -> bytes:
        check_expansion(self._archive, self.tell() + size)
        self.last_read = self._file.read(size)
        return self.last_read

    def seek(self, position: int) -> int:
        check_expansion(self._archive, position)
        return self._file.seek(position)

    def seekable(self) -> bool:
        return True


@contextmanager
def opened(archive: Path) -> Iterator[Members]:
    """The plain files of a tar archive, gzipped or not, less the hidden ones."""

    def to_the_end(stream: _Bounded) -> Members:
        yield from members(cast(IO[bytes], stream), archive)
        if stream.last_read != bytes(tarfile.BLOCKSIZE):  # tarfile takes a cut header for the end
            raise EOFError
        while stream.read(io.DEFAULT_BUFFER_SIZE):  # gzip's checksum comes last
            pass

    try:
        with decompressed(archive) as file:
            yield to_the_end(_Bounded(archive, file))
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
        raise damaged(archive, "a tar archive") from None


def members(file: IO[bytes], archive: Path) -> Members:
    """As `opened`, for an uncompressed tar inside `archive`."""
    with tarfile.open(fileobj=file, mode="r:") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # it would remember them all
            path = _inside(archive, member.name)
            plain = member.isfile() and not member.issparse()
            if plain and not any(map(is_hidden, path.parts)) and (data := tar.extractfile(member)):
                yield path, data


@contextmanager
def zipped(archive: Path) -> Iterator[Members]:
    """As `opened`, for a zip file."""

    def each(packed: zipfile.ZipFile) -> Members:
        for member in packed.infolist():
            path = _inside(archive, member.filename)
            if not member.is_dir() and not any(map(is_hidden, path.parts)):
                with packed.open(member) as data:
                    yield path, data

    try:
        with zipfile.ZipFile(archive) as packed:
            check_expansion(archive, sum(member.file_size for member in packed.infolist()))
            yield each(packed)
    except (zipfile.BadZipFile, EOFError, zlib.error):
        raise damaged(archive, "a zip file") from None
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise UserError(f"Cannot unpack {archive}: {error}. Unpack it yourself.") from None


def _inside(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise UserError(f"{archive} is refused: its member {name!r:.200} leads out of its folder.")
    return path


def write(content: IO[bytes], folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / name).open("wb") as file:
        shutil.copyfileobj(content, file)
