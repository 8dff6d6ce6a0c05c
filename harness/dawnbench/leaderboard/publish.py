"""Writing the site into a folder, without touching the user's own files there."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from dawnbench.system import UserError, attempting
from dawnbench.system.files import write_text

MANIFEST = ".dawnbench-site"
PAGES = "runs"
_HEADING = "# dawnbench replaces or removes these files, and no others, when it rebuilds the site."
# Only files with these names are ever removed, even if the manifest lists others.
_OWN = re.compile(rf"index\.html|(site|rows)\.(css|js)|{PAGES}/[a-z0-9-]+\.html")
_REMEDY = "Move it, or give --site another folder."


def publish(files: Mapping[str, str], folder: Path) -> None:
    """Write these files, and remove those that the last build wrote and this one does not."""
    pages = folder / PAGES
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. {_REMEDY}")
    if pages.is_symlink() or pages.is_file():
        raise UserError(f"{pages} stands where the site keeps its pages. {_REMEDY}")
    own = _written_before(folder)
    for name in files:
        if name not in own and os.path.lexists(folder / name):
            raise UserError(f"{folder / name} was not written by dawnbench. {_REMEDY}")
    with attempting(f"write the site to {folder}"):
        pages.mkdir(parents=True, exist_ok=True)
        # The manifest is written first, so that the next build can clean up an interrupted one.
        _record(folder, own | set(files))
        for name in own:
            (folder / name).unlink(missing_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", errors="replace")
        _record(folder, set(files))


def _written_before(folder: Path) -> set[str]:
    manifest = folder / MANIFEST
    if not os.path.lexists(manifest):
        return set()
    lines = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    if lines[:1] != [_HEADING]:
        raise UserError(f"{manifest} was not written by dawnbench. {_REMEDY}")
    return set(filter(_OWN.fullmatch, lines))


def _record(folder: Path, names: set[str]) -> None:
    write_text(folder / MANIFEST, "\n".join([_HEADING, *sorted(names), ""]))
