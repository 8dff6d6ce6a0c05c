"""Reading Hugging Face's parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dawnbench.data import shards
from dawnbench.data.archives import check_expansion
from dawnbench.system.files import damaged


def find(root: Path, splits: Sequence[str], columns: Sequence[str]) -> dict[str, Path]:
    def has_the_columns(path: Path) -> bool:
        with _opened(path) as file:
            return set(columns) <= set(file.schema_arrow.names)

    return shards.find(root, splits, (".parquet",), has_the_columns)


def images(paths: Sequence[Path], column: str) -> Iterator[tuple[str, bytes, Any]]:
    """Each row's origin, the bytes of its image file, and its label."""
    for path in paths:
        for number, row in enumerate(rows(path, (column, "label")), 1):
            content = row[column].get("bytes") if isinstance(row[column], dict) else row[column]
            yield f"Row {number:,} of {path}", content or b"", row["label"]


def rows(path: Path, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        size = 0
        for batch in file.iter_batches(256, columns=columns, use_threads=False):
            check_expansion(path, size := size + batch.nbytes)
            yield from batch.to_pylist()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow  # type: ignore[import-untyped, unused-ignore]
    import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError):
        raise damaged(path, "a parquet file") from None
