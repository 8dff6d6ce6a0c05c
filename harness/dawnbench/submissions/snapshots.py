"""A submitted run's snapshot.zip, which holds its source/ and pins/: writing, reading, diffing."""

import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from dawnbench.config.entries import COMMON, LOADERS, MAX_SOURCE_BYTES, Entry, Files, under
from dawnbench.system import UserError

ARCHIVE = "snapshot.zip"
MAX_BYTES = 2 * MAX_SOURCE_BYTES
DIFF_LINES, DIFF_COLUMNS, LONGEST_FILE_LINES = 200, 200, 2000
_MEMBER = re.compile(r"(source|pins)(/[^/.\0][^/\0]{0,254}){1,64}")


def contents(entry: Entry) -> Files:
    return under("source", entry.files) | under("pins", entry.pins)


def write(entry: Entry, path: Path) -> None:
    """Equal files give equal bytes. Nothing is compressed, because zlib's output can vary."""
    with ZipFile(path, "w") as archive:
        for name, content in sorted(contents(entry).items()):
            if re.search("[\ud800-\udfff]", name):
                raise UserError(f"The file name {name!a} is not UTF-8. Rename the file.")
            archive.writestr(ZipInfo(name), content)  # ZipInfo dates it 1980-01-01


def read(path: Path) -> tuple[Files, Files]:
    """The source and the pins. The archive may be a stranger's, so nothing is written to disk."""
    if path.is_symlink() or not path.is_file() or (room := path.stat().st_size) > MAX_BYTES:
        raise UserError(f"{path} is not a plain file of at most {MAX_BYTES >> 20} MiB.")
    folders: dict[str, Files] = {"source": {}, "pins": {}}
    try:
        with ZipFile(path) as archive:
            for member in archive.infolist():
                folder, _, name = member.filename.partition("/")
                room -= member.compress_size  # members that overlap add up to more than the file
                is_plain = member.external_attr >> 28 in (0, 8)  # the type bits of a Unix mode
                if not (_MEMBER.fullmatch(member.filename) and is_plain) or name in folders[folder]:
                    raise ValueError(f"{member.filename!r:.200} is not a file of a snapshot")
                if member.compress_type != ZIP_STORED or room < 0:
                    raise ValueError("it expands beyond its own size")
                folders[folder][name] = archive.read(member)
    except (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or `submit` did not write it: {error}.") from None
    return folders["source"], folders["pins"]


def diff(stored: Entry, live: Entry) -> str:
    """A unified diff from a snapshot to the live entry, short and safe enough for a terminal."""
    lines = list(islice(_diff_lines(contents(stored), contents(live)), DIFF_LINES + 1))
    if len(lines) > DIFF_LINES:
        lines[-1] = f"The diff is cut after {DIFF_LINES} lines."
    return "\n".join(map(_printable, lines))


def _diff_lines(stored: Files, live: Files) -> Iterator[str]:
    # Older snapshots hold whole shared packages. Those files come last, and only by name.
    shared = tuple(f"source/{folder}/" for folder in (COMMON, LOADERS, "loader"))
    unused = {name for name in stored.keys() - live if name.startswith(shared)}
    for name in sorted((stored.keys() | live) - unused):
        old, new = (side.get(name, b"").replace(b"\r\n", b"\n") for side in (stored, live))
        if b"\0" not in old + new and (old + new).count(b"\n") <= 2 * LONGEST_FILE_LINES:
            before, after = (text.decode(errors="replace").split("\n") for text in (old, new))
            yield from unified_diff(before, after, f"stored/{name}", f"live/{name}", lineterm="")
        elif old != new:
            yield f"{name} differs, and is binary or too long to show."
    yield from (f"Only in the snapshot: {name}" for name in sorted(unused))


def _printable(line: str) -> str:
    cut = line if len(line) <= DIFF_COLUMNS else f"{line[:DIFF_COLUMNS]}..."
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in cut)
