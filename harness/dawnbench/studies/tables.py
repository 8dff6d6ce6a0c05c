"""A study's figures as text: the cells of the page's tables, Markdown and CSV. No I/O."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dawnbench.exchange import to_csv
from dawnbench.render import wording
from dawnbench.studies import measures, points
from dawnbench.studies.record import Point, Spread, Study


def _three_digits(value: float) -> str:
    return wording.number(value if value >= 1000 else float(f"{value:.3g}"))


@dataclass(frozen=True)
class Column:
    figure: str
    title: str
    number: Callable[[float], str] = _three_digits

    def cell(self, point: Point) -> tuple[str, str]:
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


def threshold_columns(study: Study) -> list[Column]:
    return [Column(measures.seconds_to(t), f"seconds to {t:g}") for t in study.thresholds]


def known(study: Study, columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if any(c.figure in point.figures for point in study.points)]


def label(point: Point) -> str:
    return points.label(point.name, point.tuned)


def outcome(point: Point) -> str:
    """Such as `2 reached, 1 missed`."""
    counts = Counter(run.status for run in point.runs)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def shortfall(point: Point, figure: str) -> str:
    """Such as `1 of 3 missed`: the seeds that did not get there, which a median does not show."""
    counts = Counter(run.status for run in point.runs if run.status != "reached")
    if spread := point.figures.get(figure):  # a latency may miss in a run that has reached
        counts["missed"] = max(counts["missed"], spread.misses)
    return ", ".join(f"{n} of {len(point.runs)} {status}" for status, n in counts.items() if n)


def times(factor: float | None) -> str:
    return "" if factor is None else f"{factor:.2f}x"


def levelled(override: str) -> str:
    return f"{override} has replaced the points' own values, so their names may mislead."


def notes(study: Study) -> list[str]:
    """What a reader must know before believing the figures."""
    runs = [(label(point), run) for point in study.points for run in point.runs]
    found = ["This is a smoke run on made-up data: its figures mean nothing."] * study.smoke
    found += map(levelled, study.levelling)
    if shared := sum(run.shared is not None for _, run in runs):
        found.append(
            f"{shared} of {len(runs)} runs shared cores or a GPU, so their times may be too long."
        )
    if len(hardware := dict.fromkeys(run.hardware for _, run in runs if run.hardware)) > 1:
        found.append(f"The runs had different hardware: {'; '.join(hardware)}.")
    failed = (f"{name} failed: {run.error}" for name, run in runs if run.status == "failed")
    return [*found, *dict.fromkeys(failed)]


def markdown(study: Study) -> str:
    trains = known(study, [TIME])
    columns = known(study, [TIME, EPOCHS, RATE, QUALITY] if trains else [LATENCY, QUALITY])
    table: dict[str, list[str]] = {
        "point": [label(p) + (" *" if p.tuned and p.chosen else "") for p in study.points],
        "seeds": [outcome(point) for point in study.points],
        **{c.title: [points.label(*c.cell(point)) for point in study.points] for c in columns},
        "speed-up": [times(point.speed_up) for point in study.points],
        "product of parts": [times(point.product_of_parts) for point in study.points],
    }
    padded = []
    for title, cells in table.items():
        if any(cells):
            texts = [wording.line(cell).replace("|", r"\|") for cell in (title, *cells)]
            width = max(map(len, texts))
            padded.append([text.ljust(width) for text in (texts[0], "-" * width, *texts[1:])])
    lines = [f"| {' | '.join(row)} |" for row in zip(*padded, strict=True)]
    key = "Medians over the seeds, with their range."
    key += " * is the best of its name." if any(point.tuned for point in study.points) else ""
    return "\n".join([*lines, "", key, *map(wording.line, notes(study))])


def csv(study: Study) -> str:
    columns = [*MEASURES, *threshold_columns(study)]
    (text,) = to_csv.files([_row(point, columns) for point in study.points]).values()
    return text


def _row(point: Point, columns: Sequence[Column]) -> dict[str, Any]:
    statuses = Counter(run.status for run in point.runs)
    row = point.model_dump(include={"name", "tuned", "chosen", "entry", "metric", "target"})
    row |= {status: statuses[status] for status in ("reached", "missed", "failed", "unfinished")}
    row["shared"] = sum(run.shared is not None for run in point.runs)
    row |= point.model_dump(include={"speed_up", "product_of_parts"})
    for column in columns:
        spread = point.figures.get(column.figure)
        row |= {f"{column.figure}_{k}": getattr(spread, k, None) for k in Spread.model_fields}
    row["overrides"] = shlex.join(point.overrides)
    return {key: to_csv.as_text(v) if isinstance(v, str) else v for key, v in row.items()}
