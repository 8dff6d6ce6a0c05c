"""The boards as tables on standard output."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dawnbench.leaderboard.boards import Board, Row
from dawnbench.render import wording
from dawnbench.results.figures import LABELS

MOST_ROWS = 50
_PIPE_WIDTH = 400  # in a pipe or a file, each row stays on one line so that grep finds it
_ROOM_FOR_ALL_COLUMNS = 110
_STYLES = {"ranked": "bold green", "provisional": "cyan"}


def show(boards: Sequence[Board]) -> None:
    out = Console(markup=False, emoji=False, highlight=False)
    if not out.is_terminal:
        out.width = _PIPE_WIDTH
    for board in boards:
        rows = board.rows[:MOST_ROWS]
        reasons = list(dict.fromkeys(reason for row in rows for reason in _footnotes(row)))
        title = f"{board.task}: {LABELS[board.figure].title}"
        if board.comparable:
            title += f" ({board.leader.listing.result.task.goal})"
        out.print(Text(wording.line(title), "bold"))
        out.print(_table(board, rows, reasons, out.width))
        for n, reason in enumerate(reasons, 1):
            out.print(Text(f" ({n}) {wording.line(reason)}", "dim"))
        if hidden := len(board.rows) - len(rows):
            out.print(Text(f" and {hidden:,} more, which --json and --site DIR show", "dim"))
        out.print()


def _table(board: Board, rows: Sequence[Row], reasons: list[str], width: int) -> Table:
    wide = width >= _ROOM_FOR_ALL_COLUMNS
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column("#", justify="right")
    table.add_column("entry", overflow="fold")
    table.add_column(LABELS[board.figure].title, justify="right", no_wrap=True)
    if board.is_training:
        table.add_column("latency", justify="right", no_wrap=True)
    table.add_column("standing", overflow="fold", min_width=len("self-reported"))
    table.add_column("hardware", no_wrap=True, max_width=width // 4 - 3)
    if wide:
        table.add_column("framework", no_wrap=True, max_width=width // 8)
    for row in rows:
        result, latency = row.listing.result, row.listing.figures.latency_ms
        name = Text(wording.line(result.entry.name))
        if byline := wording.line(row.listing.byline):
            name.append(f" ({byline})", "dim")
        value = Text(wording.figure(board.figure, row.value), "bold")
        cells = [Text(str(row.rank or "")), name, value]
        if board.is_training:
            cells.append(Text("-" if latency is None else wording.milliseconds(latency)))
        system = [wording.line(row.listing.hardware), wording.line(result.entry.framework or "-")]
        table.add_row(*cells, _standing(row, reasons), *map(Text, system if wide else system[:1]))
    return table


def _footnotes(row: Row) -> list[str]:
    return [*row.reasons, *row.listing.notes]


def _standing(row: Row, reasons: list[str]) -> Text:
    text = Text(row.standing, _STYLES.get(row.standing, ""))
    if row.listing.members:
        text.append(f", {len(row.listing.members)} runs")
    if own := _footnotes(row):
        text.append(f" ({', '.join(str(reasons.index(r) + 1) for r in own)})")
    for caveat in row.listing.caveats:
        text.append(f", {caveat}", "bold yellow")
    return text
