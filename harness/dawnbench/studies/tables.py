"""A study's figures as text: the cells of the page's tables, Markdown and CSV."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dawnbench.render import wording
from dawnbench.render.tables import csv_table, markdown_table
from dawnbench.studies import measures
from dawnbench.studies.record import PointRecord, Spread, StudyRecord, label

LEVELLED = "{} has replaced the points' own values, so their names may mislead."


def _three_digits(value: float) -> str:
    return wording.number(value if value >= 1000 else float(f"{value:.3g}"))


@dataclass(frozen=True)
class Column:
    figure: str
    title: str
    number: Callable[[float], str] = _three_digits

    def cell(self, point: PointRecord) -> tuple[str, str]:
        """The median, and the range over the seeds."""
        if not (spread := point.figures.get(self.figure)):
            return "", ""
        middle = "miss" if spread.median is None else self.number(spread.median)
        if spread.least is None or spread.most is None:
            return middle, ""
        least, most = self.number(spread.least), self.number(spread.most)
        most = "miss" if spread.misses else most
        return middle, "" if least == most else f"{least} to {most}"


TIME = Column(measures.SECONDS, "seconds to target")
EPOCHS = Column("epochs_to_target", "epochs to target")
RATE = Column("samples_per_second", "samples per second")
SAMPLES = Column("samples_to_target", "samples to target")
COST = Column("cost_usd", "dollars to target")
ENERGY = Column("energy_joules", "joules to target")
QUALITY = Column("best_quality", "best quality", "{:.4f}".format)
LATENCY = Column(measures.LATENCY, "latency, ms")
MEASURES = [TIME, RATE, EPOCHS, SAMPLES, COST, ENERGY, QUALITY, LATENCY]


def threshold_columns(study: StudyRecord) -> list[Column]:
    return [Column(measures.seconds_to(t), f"seconds to {t:g}") for t in study.thresholds]


def known(study: StudyRecord, columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if any(c.figure in point.figures for point in study.points)]


def outcome(point: PointRecord) -> str:
    """Such as `2 reached, 1 missed`."""
    counts = Counter(run.status for run in point.runs)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def shortfall(point: PointRecord, figure: str) -> str:
    """Such as `1 of 3 missed`. A median alone would hide these seeds."""
    counts = Counter(run.status for run in point.runs if run.status != "reached")
    if spread := point.figures.get(figure):  # a run may reach the target and miss in inference
        counts["missed"] = max(counts["missed"], spread.misses)
    return ", ".join(f"{n} of {len(point.runs)} {status}" for status, n in counts.items() if n)


def times(factor: float | None) -> str:
    return "" if factor is None else f"{factor:.2f}x"


def notes(study: StudyRecord) -> list[str]:
    """Warnings that stand above the figures."""
    runs = [(point.label, run) for point in study.points for run in point.runs]
    warnings = [wording.SMOKE_WARNING] * study.smoke
    warnings += map(LEVELLED.format, study.levelling)
    if shared := sum(run.shared is not None for _, run in runs):
        warnings.append(
            f"{shared} of {len(runs)} runs shared cores or a GPU, so their times may be too long."
        )
    if len(hardware := dict.fromkeys(run.hardware for _, run in runs if run.hardware)) > 1:
        warnings.append(f"The runs had different hardware: {'; '.join(hardware)}.")
    failed = (f"{name} failed: {run.error}" for name, run in runs if run.status == "failed")
    return [*warnings, *dict.fromkeys(failed)]


def markdown(study: StudyRecord) -> str:
    trains = known(study, [TIME])
    columns = known(study, [TIME, EPOCHS, RATE, QUALITY] if trains else [LATENCY, QUALITY])
    table: dict[str, list[str]] = {
        "point": [p.label + (" *" if p.tuned and p.chosen else "") for p in study.points],
        "seeds": [outcome(point) for point in study.points],
        **{c.title: [label(*c.cell(point)) for point in study.points] for c in columns},
        "speed-up": [times(point.speed_up) for point in study.points],
        "product of parts": [times(point.product_of_parts) for point in study.points],
    }
    indices = range(len(study.points))
    rows = [{t: cells[n] for t, cells in table.items() if any(cells)} for n in indices]
    key = "Medians over the seeds, with their range."
    key += " * is the best of its name." if any(point.tuned for point in study.points) else ""
    return "\n".join([markdown_table(rows), "", key, *map(wording.line, notes(study))])


def csv(study: StudyRecord) -> str:
    columns = [*MEASURES, *threshold_columns(study)]
    return csv_table([_row(point, columns) for point in study.points])


def _row(point: PointRecord, columns: Sequence[Column]) -> dict[str, Any]:
    statuses = Counter(run.status for run in point.runs)
    row = point.model_dump(include={"name", "tuned", "chosen", "entry", "metric", "target"})
    row |= {status: statuses[status] for status in ("reached", "missed", "failed", "unfinished")}
    row["shared"] = sum(run.shared is not None for run in point.runs)
    row |= point.model_dump(include={"speed_up", "product_of_parts"})
    for column in columns:
        spread = point.figures.get(column.figure)
        row |= {f"{column.figure}_{k}": getattr(spread, k, None) for k in Spread.model_fields}
    return row | {"overrides": shlex.join(point.overrides)}
