"""Reading columns of numbers from a text table, as scripts, editors and spreadsheets save it."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_path

from dawnbench.exchange import units
from dawnbench.system import UserError, attempting

SEPARATORS = "\t;, "
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*%?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class TableCell:
    path: Path
    line: int
    name: str
    text: str

    @property
    def value(self) -> float:
        return float(self.text.rstrip("%").replace(",", "."))

    def error(self, fault: str) -> UserError:
        shown = self.text[:40]
        return UserError(f"{self.path}, line {self.line}: {self.name} is {shown!r}, {fault}.")


def lines(path: Path) -> list[str]:
    with attempting(f"read {path}"):
        text = from_path(path).best()
    if text is None:
        raise UserError(f"{path} is not text. Save it as tab-separated text.")
    return re.split(r"\r*\n|\r", str(text))


def read(path: Path, columns: Sequence[str]) -> dict[str, list[TableCell]]:
    """Read the named columns, whose cells must be numbers of zero or more. Ignore the others."""
    content = lines(path)
    start, separator, header = _find_header(path, content, columns)
    places = {name: header.index(_key(name)) for name in columns}
    cells = []
    for line, text in enumerate(content[start:], start + 1):
        row = _split(text, separator)
        if not row or row[0].startswith("#") or list(map(_key, row)) == header:
            continue
        if not max(places.values()) < len(row) <= len(header):
            raise UserError(
                f"{path}, line {line}: the header has {len(header)} columns, and this row "
                f"has {len(row)}: {text[:60]!r}."
            )
        cells += [TableCell(path, line, name, row[place]) for name, place in places.items()]
    if not cells:
        raise UserError(f"{path}, line {start}: there are no rows under the header.")
    _check_numbers(cells)
    return {name: [cell for cell in cells if cell.name == name] for name in columns}


def fractions(cells: list[TableCell], in_percent: bool) -> list[float]:
    """Read accuracies or F1 scores. F1 is a fraction, but 75.3 can only be a percentage."""
    for cell in cells:
        if cell.value > 100:
            raise cell.error("over 100%")
    percentages = [cell for cell in cells if cell.value > 1 or cell.text.endswith("%")]
    small = [cell for cell in cells if 0 < cell.value <= 1 and not cell.text.endswith("%")]
    if in_percent and small and not percentages:
        raise max(small, key=lambda cell: cell.value).error(
            "which looks like a fraction. DAWNBench's accuracies are percentages, such as 94.1"
        )
    if not in_percent and small and percentages:
        raise min(percentages, small, key=len)[0].error(
            "but the column has both fractions and percentages. Write all as fractions"
        )
    return [units.percent(cell.value) if percentages else cell.value for cell in cells]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _split(line: str, separator: str) -> list[str]:
    """A line's cells, without padding or the empty ones at its end."""
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(path: Path, rows: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Find the first line that names every column. Return its number, separator and headings."""
    fewest_missing, nearest = list(columns), 1
    for line, text in enumerate(rows, 1):
        for separator in SEPARATORS:
            header = list(map(_key, _split(text, separator)))
            missing = [name for name in columns if _key(name) not in header]
            if len(missing) < len(fewest_missing):
                fewest_missing, nearest = missing, line
            if missing:
                continue
            if twice := [name for name in columns if header.count(_key(name)) > 1]:
                raise UserError(f"{path}, line {line}: two columns are named {twice[0]}.")
            return line, separator, header
    raise UserError(
        f"{path}, line {nearest}: the header lacks {', '.join(fewest_missing)}. "
        f"It must name the columns {', '.join(columns)}."
    )


def _check_numbers(cells: list[TableCell]) -> None:
    for cell in cells:
        if not _NUMBER.fullmatch(cell.text) or not math.isfinite(cell.value):
            raise cell.error("not a plain number of zero or more")
        if cell.text.endswith("%") and cell.name in ("epoch", "hours"):
            raise cell.error("but it cannot be a percentage")
    commas = [cell for cell in cells if "," in cell.text]
    points = [cell for cell in cells if "." in cell.text]
    if commas and points:
        odd = min(commas, points, key=len)[0]
        raise odd.error("but the file has both commas and points in numbers. Write all as 1234.5")
    if commas and all(_THOUSANDS.fullmatch(cell.text) for cell in commas):
        raise commas[0].error("where the comma may mark decimals or thousands. Write it as 1234.5")
