"""Hugging Face's parquet shards, such as `train-00000-of-00001.parquet` or `train/0.parquet`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dawnbench.data.archives import check_expansion
from dawnbench.system import UserError
from dawnbench.system.files import damaged, only_one, walk


def find(root: Path, splits: Sequence[str], columns: Sequence[str]) -> dict[str, Path]:
    """Find the shards under `root` that have these columns, keyed as in `train/0000.parquet`.

    All data sets on the Hub use the same file names, so only the columns tell them apart.
    """
    copies: dict[Path, dict[str, Path]] = defaultdict(dict)
    unreadable = []
    for split, folder, path in _shards(root, splits):
        try:
            with _opened(path) as file:
                if set(columns) <= set(file.schema_arrow.names):
                    copies[folder][f"{split}/{path.name}"] = path
        except UserError as error:
            unreadable.append((folder, error))
    for folder, fault in unreadable:
        if folder in copies or not copies:
            raise fault
    # In Hugging Face's cache, several revisions may link to the same files. They count as one.
    distinct = {frozenset(map(Path.resolve, copy.values())): at for at, copy in copies.items()}
    if not (chosen := only_one(list(distinct.values()), "parquet files")):
        return {}
    for split in splits:
        _check_complete(chosen, split, shards(copies[chosen], split))
    return copies[chosen]


def shards(files: Mapping[str, Path], split: str) -> list[Path]:
    return [path for name, path in files.items() if name.startswith(f"{split}/")]


def rows(path: Path, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        size = 0
        for batch in file.iter_batches(256, columns=columns, use_threads=False):
            check_expansion(path, size := size + batch.nbytes)
            yield from batch.to_pylist()


def _shards(root: Path, splits: Sequence[str]) -> Iterator[tuple[str, Path, Path]]:
    """Yield each parquet file's split, the folder of its data set, and its path."""
    for folder, _, names in walk(root):
        for name in sorted(name for name in names if name.endswith(".parquet")):
            named = next((word for word in re.split(r"[-_.]", name) if word in splits), None)
            if folder.name in splits and named in (None, folder.name):
                yield folder.name, folder.parent, folder / name
            elif named:
                yield named, folder, folder / name


def _check_complete(folder: Path, split: str, paths: Sequence[Path]) -> None:
    if not paths:
        raise UserError(f"{folder} has no parquet file of the split '{split}'. Download it too.")
    stated = re.search(r"-of-(\d+)", paths[0].name)
    if stated and int(stated[1]) != len(paths):
        raise UserError(
            f"{folder} has {len(paths)} parquet files of the split '{split}', "
            f"and their names say that there are {int(stated[1])}."
        )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow  # type: ignore[import-untyped, unused-ignore]
    import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError):
        raise damaged(path, "a parquet file") from None
