"""A sweep in words, and as one page that needs no other file and no script."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from dawnbench.leaderboard import pages
from dawnbench.loaders.record import Cell, Measurement, Sweep
from dawnbench.render import wording

MODES = {
    "alone": "the loader alone",
    "model": "with a model",
    "ranks": "two ranks",
    "filter": "filtered by class",
    "remote": "from S3",
}


def size(count: float) -> str:
    power = min(int(math.log(max(count, 1), 1000)), 4)
    amount, unit = count / 1000**power, ("B", "kB", "MB", "GB", "TB")[power]
    return f"{amount:.{int(power > 0 and amount < 10)}f} {unit}"


def _read(measured: Measurement) -> str:
    if measured.network_bytes_per_sample is not None:
        return f"{size(measured.network_bytes_per_sample)} by network"
    return (
        f"{size(measured.read_bytes_per_sample)}, {size(measured.disk_bytes_per_sample)} from disk"
    )


COLUMNS: dict[str, Callable[[Measurement], str]] = {
    "samples/s": lambda m: f"{m.samples_per_second:,.0f}",
    "range": lambda m: f"{min(m.rates):,.0f} to {max(m.rates):,.0f}",
    "first batch": lambda m: f"{m.first_batch_seconds:.2f} s",
    "CPU a sample": lambda m: f"{m.cpu_ms_per_sample:.3g} ms",
    "peak memory": lambda m: size(m.peak_memory_bytes),
    "read a sample": _read,
    "page cache": lambda m: m.page_cache or "",
}


@dataclass(frozen=True)
class Panel:
    """The cells that differ only in their loader, fastest first."""

    title: str
    cells: list[Cell]

    @property
    def most(self) -> float:
        return max((max(c.measurement.rates) for c in self.cells if c.measurement), default=1)


def panels(sweep: Sweep) -> list[Panel]:
    grouped: dict[str, list[Cell]] = {}
    for cell in sweep.cells:
        grouped.setdefault(_setting(cell), []).append(cell)
    return [
        Panel(
            title,
            sorted(cells, key=lambda c: -c.measurement.samples_per_second if c.measurement else 0),
        )
        for title, cells in grouped.items()
    ]


def _setting(cell: Cell) -> str:
    where = f"{wording.line(cell.data)}, {MODES[cell.mode]}"
    return f"{where}, batch {cell.batch_size}, {cell.workers} worker{'s' * (cell.workers != 1)}"


def outcome(cell: Cell) -> str:
    """Why it has no figures."""
    status = "not run" if cell.status == "waiting" else cell.status
    return wording.line(f"{status}: {cell.reason}" if cell.reason else status)


def conversion(cell: Cell) -> str:
    made = cell.repackaging
    return f"{made.seconds:.1f} s, {size(made.size_bytes)}" if made else "none"


def line(cell: Cell) -> str:
    measured = cell.measurement
    figure = f"{measured.samples_per_second:,.0f} samples/s" if measured else outcome(cell)
    return f"{cell.loader} on {_setting(cell)}: {figure}"


def notes(sweep: Sweep) -> list[str]:
    said = ["This is a smoke run on made-up data: its figures mean nothing."] * sweep.smoke
    said += (
        f"{wording.line(data.name)} has {data.pngs:,} PNG files. A format may store them decoded "
        "or as JPEGs, so the rows do not do equal work."
        for data in sweep.data
        if data.pngs
    )
    return said + [f"It shared {sweep.shared}, so it may be too slow."] * bool(sweep.shared)


def text(sweep: Sweep) -> str:
    """A Markdown table for each panel."""
    lines, heads = notes(sweep), ["loader", *COLUMNS, "conversion"]
    for panel in panels(sweep):
        rows = [heads] + [
            [cell.loader, *(show(m) for show in COLUMNS.values()), conversion(cell)]
            for cell in panel.cells
            if (m := cell.measurement)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines += ("", panel.title, "")
        if len(rows) > 2:
            lines += ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
        lines += (f"{c.loader}: {outcome(c)}" for c in panel.cells if not c.measurement)
    return "\n".join(lines).strip()


def plan(axes: dict[str, list[Any]], as_json: bool) -> str:
    cells = math.prod(map(len, axes.values()))
    if as_json:
        return json.dumps(axes | {"cells": cells}, indent=2)
    listed = (f"{name}={','.join(map(str, values))}" for name, values in axes.items())
    return "\n".join([*listed, f"{cells:,} cells, less those that a loader does not support"])


def page(sweep: Sweep) -> str:
    static = files("dawnbench.leaderboard") / "static"
    return (
        pages.environment()
        .get_template("loaders.html")
        .render(
            sweep=sweep,
            panels=panels(sweep),
            titles={library.name: library.title for library in sweep.loaders},
            columns=COLUMNS,
            notes=notes(sweep),
            outcome=outcome,
            conversion=conversion,
            size=size,
            styles=[(static / name).read_text("utf-8") for name in ("site.css", "study.css")],
        )
    )
