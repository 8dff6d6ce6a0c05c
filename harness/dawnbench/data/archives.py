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

from dawnbench.system import UserError
from dawnbench.system.files import damaged, decompressed, is_hidden

Members = Iterator[tuple[PurePosixPath, IO[bytes]]]
# These limits stop a decompression bomb. Real data expands at most sixfold (SQuAD as parquet).
MAX_EXPANSION, SPARE_BYTES = 20, 64 * 2**20


def check_expansion(archive: Path, size: int) -> None:
    if size > SPARE_BYTES and size > SPARE_BYTES + MAX_EXPANSION * archive.stat().st_size:
        raise UserError(
            f"{archive} expands beyond the limit of {MAX_EXPANSION} times its size plus "
            f"{SPARE_BYTES >> 20} MiB. If you trust it, unpack it yourself and supply the folder."
        )


class _LimitedReader:
    """Enforces the expansion limit on the whole stream, as tarfile reads even huge headers."""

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
def open_tar(archive: Path) -> Iterator[Members]:
    """Iterate over the regular files of a tar or tar.gz archive, skipping hidden ones."""

    def to_the_end(stream: _LimitedReader) -> Members:
        yield from tar_members(cast(IO[bytes], stream), archive)
        if stream.last_read != bytes(tarfile.BLOCKSIZE):  # tarfile stops silently at a cut header
            raise EOFError
        while stream.read(io.DEFAULT_BUFFER_SIZE):  # gzip's checksum comes last
            pass

    try:
        with decompressed(archive) as file:
            yield to_the_end(_LimitedReader(archive, file))
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
        raise damaged(archive, "a tar archive") from None


def tar_members(file: IO[bytes], archive: Path) -> Members:
    """Like `open_tar`, for an uncompressed tar stream that was read from `archive`."""
    with tarfile.open(fileobj=file, mode="r:") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with each file
            path = _visible_path(archive, member.name)
            if path and member.isfile() and not member.issparse():
                yield path, cast(IO[bytes], tar.extractfile(member))


@contextmanager
def open_zip(archive: Path) -> Iterator[Members]:
    def each(packed: zipfile.ZipFile) -> Members:
        for member in packed.infolist():
            if (path := _visible_path(archive, member.filename)) and not member.is_dir():
                with packed.open(member) as data:
                    yield path, data

    try:
        with zipfile.ZipFile(archive) as packed:
            check_expansion(archive, sum(member.file_size for member in packed.infolist()))
            yield each(packed)
    except (zipfile.BadZipFile, EOFError, zlib.error):
        raise damaged(archive, "a zip file") from None
    except RuntimeError as error:  # it is encrypted, or Python lacks its compression method
        raise UserError(f"Cannot unpack {archive}: {error}. Unpack it yourself.") from None


def _visible_path(archive: Path, name: str) -> PurePosixPath | None:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise UserError(f"{archive} is refused: its member {name!r:.200} leads out of its folder.")
    return None if any(map(is_hidden, path.parts)) else path


def write(content: IO[bytes], folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / name).open("wb") as file:
        shutil.copyfileobj(content, file)
