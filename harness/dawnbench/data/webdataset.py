"""Reading WebDataset shards: tar files in which `KEY.jpg` and `KEY.cls` follow one another."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from dawnbench.data import archives, shards
from dawnbench.system import UserError

IMAGES = ("jpg", "jpeg", "png")


def find(root: Path, splits: Sequence[str]) -> dict[str, Path]:
    def has_labels(path: Path) -> bool:
        with archives.open_tar(path) as members:
            return any(name.suffix == ".cls" for name, _ in islice(members, 8))

    return shards.find(root, splits, (".tar", ".tar.gz"), has_labels)


def images(paths: Sequence[Path]) -> Iterator[tuple[str, bytes, Any]]:
    """Each sample's origin, the bytes of its image file, and its label."""
    for path in paths:
        with archives.open_tar(path) as members:
            for key, files in groupby(members, lambda m: m[0].parent / m[0].name.partition(".")[0]):
                sample = {name.suffix[1:].lower(): file.read() for name, file in files}
                image = next((sample[kind] for kind in IMAGES if kind in sample), None)
                if image is None or "cls" not in sample:
                    raise UserError(f"The sample {key} of {path} needs an image and a .cls file.")
                label = sample["cls"].decode(errors="replace").strip()
                yield (
                    f"The sample {key} of {path}",
                    image,
                    int(label) if label.isdecimal() else label,
                )
