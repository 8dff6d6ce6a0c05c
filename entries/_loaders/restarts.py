"""The default loader's format: a copy of the class folders, with restart markers in the JPEGs."""

import shutil
import subprocess
from collections import defaultdict
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from _loaders.job import Split
from dawnbench.entry import usable_cores

# This changes only the entropy coding, so every pixel is kept.
JPEGTRAN = ["jpegtran", "-copy", "none", "-optimize", "-restart", "1B"]
# The copy is about a tenth larger than the split. The rest is left for checkpoints.
ROOM = 1.5


def convert(split: Split, out: Path) -> str | None:
    """Write the copy. If that cannot be done, return why not."""
    if not shutil.which(JPEGTRAN[0]):
        return "there is no jpegtran, which Debian and Ubuntu have in libjpeg-turbo-progs"
    # The split of a control run repeats its files as hard links, and so does the copy.
    same: dict[tuple[int, int, int], list[str]] = defaultdict(list)
    for path in split.paths:
        status = Path(path).stat()
        same[status.st_dev, status.st_ino, status.st_size].append(path)
    needed, free = ROOM * sum(size for *_, size in same), shutil.disk_usage(out).free
    if needed > free:
        return f"a copy needs {needed / 1e9:.3g} GB of disk, and {free / 1e9:.3g} GB are free"
    with ThreadPool(usable_cores()) as pool:
        pool.map(partial(_transcode, str(out)), same.values())
    return None


def copy_of(path: str, folder: str) -> str:
    """Return where a photograph of the split is in `folder`, which is the copy or the split."""
    return "/".join([folder, *path.rsplit("/", 2)[1:]])


def _transcode(out: str, names: list[str]) -> None:
    """A file that jpegtran refuses or warns of, such as a PNG, is copied as it is."""
    original = Path(names[0]).read_bytes()
    done = subprocess.run(JPEGTRAN, input=original, capture_output=True)
    first, *links = copies = [Path(copy_of(name, out)) for name in names]
    for copy in copies:
        copy.parent.mkdir(exist_ok=True)
    first.write_bytes(original if done.returncode else done.stdout)
    for link in links:
        link.hardlink_to(first)
