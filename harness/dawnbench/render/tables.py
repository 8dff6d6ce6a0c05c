"""Tables as plain text, as Markdown and as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from dawnbench.render.wording import line


def text_table(rows: Sequence[Sequence[object]], indent: int = 0) -> str:
    """Left-aligned columns, two spaces apart. Nothing is wrapped or cut, so grep finds each row.

    A row may have fewer cells than the others. The text has no final newline.
    """
    padded = _padded([[line(str(cell)) for cell in row] for row in rows])
    return "\n".join((" " * indent + "  ".join(row)).rstrip() for row in padded)


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """The first row's keys are the headings."""
    cells = (rows[0], *(row.values() for row in rows))
    head, *body = _padded([[line(cell).replace("|", r"\|") for cell in row] for row in cells])
    rule = ["-" * len(cell) for cell in head]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def csv_table(rows: Sequence[Mapping[str, object]]) -> str:
    """CSV that is safe to open in a spreadsheet. The first row's keys are the headings."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([rows[0], *(map(_without_formula, row.values()) for row in rows)])
    return "\ufeff" + text.getvalue()  # Excel reads UTF-8 only after this byte-order mark


def _padded(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return [list(map(str.ljust, row, widths)) for row in rows]


def _without_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = " ".join(line(cell).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
