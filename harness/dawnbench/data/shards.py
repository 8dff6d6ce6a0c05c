"""Finding a data set's shards, such as `train-00000-of-00001.parquet` or `train/0000.tar`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from dawnbench.system import UserError
from dawnbench.system.files import only_one, walk

SYNONYMS = {"val": "validation", "dev": "validation"}


def find(
    root: Path, splits: Sequence[str], suffixes: tuple[str, ...], fits: Callable[[Path], bool]
) -> dict[str, Path]:
    """Find the shards under `root` for which `fits` is true, keyed as in `train/0000.parquet`.

    All data sets on the Hub use the same file names, so only the content tells them apart.
    """
    copies: dict[Path, dict[str, Path]] = defaultdict(dict)
    unreadable, kind = [], suffixes[0].lstrip(".")
    for split, folder, path in _named(root, splits, suffixes):
        try:
            if fits(path):
                copies[folder][f"{split}/{path.name}"] = path
        except UserError as error:
            unreadable.append((folder, error))
    for folder, fault in unreadable:
        if folder in copies or not copies:
            raise fault
    # In Hugging Face's cache, several revisions may link to the same files. They count as one.
    distinct = {frozenset(map(Path.resolve, copy.values())): at for at, copy in copies.items()}
    if not (chosen := only_one(list(distinct.values()), f"{kind} files")):
        return {}
    for split in splits:
        _check_complete(chosen, split, of(copies[chosen], split), kind)
    return copies[chosen]


def of(files: Mapping[str, Path], split: str) -> list[Path]:
    return [path for name, path in files.items() if name.startswith(f"{split}/")]


def _named(
    root: Path, splits: Sequence[str], suffixes: tuple[str, ...]
) -> Iterator[tuple[str, Path, Path]]:
    """Yield each shard's split, the folder of its data set, and its path."""
    for folder, _, names in walk(root):
        own = SYNONYMS.get(folder.name, folder.name)
        for name in sorted(name for name in names if name.endswith(suffixes)):
            words = (SYNONYMS.get(word, word) for word in re.split(r"[-_.]", name))
            named = next((word for word in words if word in splits), None)
            if own in splits and named in (None, own):
                yield own, folder.parent, folder / name
            elif named:
                yield named, folder, folder / name


def _check_complete(folder: Path, split: str, paths: Sequence[Path], kind: str) -> None:
    if not paths:
        raise UserError(f"{folder} has no {kind} file of the split '{split}'. Download it too.")
    has = f"{folder} has {len(paths)} {kind} files of the split '{split}'"
    if stated := re.search(r"-of-(\d+)", paths[0].name):
        if int(stated[1]) != len(paths):
            raise UserError(f"{has}, and their names say that there are {int(stated[1])}.")
        return
    numbers = {int(n[1]) for path in paths if (n := re.search(r"(?:^|-)(\d+)\.", path.name))}
    if len(numbers) == len(paths) > 1 and max(numbers) - min(numbers) >= len(paths):
        raise UserError(f"{has}, numbered {min(numbers)} to {max(numbers)}. Download the rest.")
