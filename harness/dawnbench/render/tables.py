"""Tables as plain text, for a terminal or a pipe."""

from collections.abc import Sequence
from itertools import zip_longest

from dawnbench.render.wording import line


def text_table(rows: Sequence[Sequence[object]], indent: int = 0) -> str:
    """Left-aligned columns, two spaces apart. Nothing is wrapped or cut, so grep finds each row.

    A row may have fewer cells than the others. The text has no final newline.
    """
    cells = [[line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    lines = (" " * indent + "  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(text.rstrip() for text in lines)
