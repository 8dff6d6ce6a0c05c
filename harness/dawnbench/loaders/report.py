"""The loader benchmark's report, as Markdown and as one HTML page."""

import json
import math
from typing import Any

from dawnbench.loaders.record import Cell, Sweep
from dawnbench.render import pages, wording
from dawnbench.render.tables import markdown_table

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


def _figures(cell: Cell) -> dict[str, str]:
    """A measured cell's row of the table, by the headings of its columns."""
    m, made = cell.measurement, cell.repackaging
    assert m
    read = f"{size(m.read_bytes_per_sample)}, {size(m.disk_bytes_per_sample)} from disk"
    if m.network_bytes_per_sample is not None:
        read = f"{size(m.network_bytes_per_sample)} by network"
    return {
        "samples/s": f"{m.samples_per_second:,.0f}",
        "range": f"{min(m.rates):,.0f} to {max(m.rates):,.0f}",
        "first batch": f"{m.first_batch_seconds:.2f} s",
        "CPU a sample": f"{m.cpu_ms_per_sample:.3g} ms",
        "peak memory": size(m.peak_memory_bytes),
        "read a sample": read,
        "page cache": m.page_cache or "",
        "conversion": f"{made.seconds:.1f} s, {size(made.size_bytes)}" if made else "none",
    }


def _panels(sweep: Sweep) -> dict[str, list[Cell]]:
    """Group the cells that differ only in their loader, fastest first, under a title."""
    panels: dict[str, list[Cell]] = {_setting(cell): [] for cell in sweep.cells}
    for cell in sorted(sweep.cells, key=_rate, reverse=True):
        panels[_setting(cell)].append(cell)
    return panels


def _rate(cell: Cell) -> float:
    return cell.measurement.samples_per_second if cell.measurement else 0


def _setting(cell: Cell) -> str:
    where = f"{wording.line(cell.data)}, {MODES[cell.mode]}"
    return f"{where}, batch {cell.batch_size}, {cell.workers} worker{'s' * (cell.workers != 1)}"


def outcome(cell: Cell) -> str:
    status = "not run" if cell.status == "waiting" else cell.status
    return wording.line(f"{status}: {cell.reason}" if cell.reason else status)


def line(cell: Cell) -> str:
    figure = f"{_rate(cell):,.0f} samples/s" if cell.measurement else outcome(cell)
    return f"{cell.loader} on {_setting(cell)}: {figure}"


def notes(sweep: Sweep) -> list[str]:
    said = [wording.SMOKE_WARNING] * sweep.smoke
    said += (
        f"{wording.line(data.name)} has {data.pngs:,} PNG files. A format may store them decoded "
        "or as JPEGs, so the rows do not do equal work."
        for data in sweep.data
        if data.pngs
    )
    return said + [f"It shared {sweep.shared}, so it may be too slow."] * bool(sweep.shared)


def text(sweep: Sweep) -> str:
    lines = notes(sweep)
    for title, cells in _panels(sweep).items():
        lines += ("", title, "")
        if rows := [{"loader": c.loader} | _figures(c) for c in cells if c.measurement]:
            lines.append(markdown_table(rows))
        lines += (f"{cell.loader}: {outcome(cell)}" for cell in cells if not cell.measurement)
    return "\n".join(lines).strip()


def plan(axes: dict[str, list[Any]], as_json: bool) -> str:
    cells = math.prod(map(len, axes.values()))
    if as_json:
        return json.dumps(axes | {"cells": cells}, indent=2)
    listed = (f"{name}={','.join(map(str, values))}" for name, values in axes.items())
    return "\n".join([*listed, f"{cells:,} cells, less those that a loader does not support"])


def page(sweep: Sweep) -> str:
    template = pages.templates(__package__).get_template("loaders.html")
    return template.render(
        sweep=sweep,
        panels=_panels(sweep),
        titles={library.name: library.title for library in sweep.loaders},
        notes=notes(sweep),
        outcome=outcome,
        figures=_figures,
        size=size,
    )
