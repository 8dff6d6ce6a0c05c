"""Converting a DAWNBench submission to a self-reported result, by DAWNBench's rules."""

from datetime import datetime, time, timezone
from itertools import pairwise
from pathlib import Path
from typing import Any

from dawnbench.exchange import names, submission, table, units
from dawnbench.exchange.boards import DawnBoard, Kind
from dawnbench.exchange.submission import Extras, InferenceSubmission, Submission
from dawnbench.results import Result, figures, schema
from dawnbench.system import UserError

UNRANKED = "it is self-reported: a DAWNBench submission that no referee saw"


def trained(path: Path, tsv: Path, board: DawnBoard) -> Result:
    stated = submission.read(Submission, path)
    columns = table.read(tsv, board.columns)
    qualities = table.fractions(columns[board.quality], board.in_percent)
    curve = [
        schema.CurvePoint(epoch=epoch.value, seconds=units.hours(hours.value), quality=quality)
        for epoch, hours, quality in zip(columns["epoch"], columns["hours"], qualities, strict=True)
    ]
    for earlier, later in pairwise(columns["hours"]):
        if later.value < earlier.value:
            raise later.error("less than in the row above. Hours count from the start of training")
    first = figures.first_at_target(curve, board.goal)
    seconds = None if first is None else curve[first].seconds
    unscored = {name: [cell.value for cell in columns[name]] for name in board.unscored}
    result = _result(path, stated, board, "train", first is not None, unscored)
    result.training = schema.Training(
        seconds_to_target=seconds,
        wall_seconds=curve[-1].seconds,
        cost_usd=figures.cost(seconds, result.system.price),
        curve=curve,
    )
    return result


def served(path: Path, board: DawnBoard) -> Result:
    stated = submission.read(InferenceSubmission, path)
    score = getattr(stated, board.quality)
    if score is None:
        raise UserError(f"{path}, line 1: an inference submission needs {board.quality}.")
    if stated.latency is None and stated.cost is None:
        raise UserError(f"{path}, line 1: an inference submission needs latency or cost.")
    line = submission.line_of(path, board.quality)
    cell = table.TableCell(path, line, board.quality, repr(score))
    (fraction,) = table.fractions([cell], board.in_percent)
    meets_target = board.goal.is_met(fraction)
    result = _result(path, stated, board, "inference", meets_target, {})
    result.inference = schema.Inference(
        quality=fraction,
        meets_target=meets_target,
        latency_ms=None if stated.latency is None else schema.Latency(mean=stated.latency),
        cost_usd_per_10k=None if stated.cost is None else units.per_item(stated.cost),
    )
    return result


def _result(
    path: Path, stated: Submission, board: DawnBoard, kind: Kind, met: bool, columns: dict[str, Any]
) -> Result:
    """A result without `training` and `inference`, which the caller fills in."""
    task, name = board.folder.lower(), stated.originalName or path.stem
    tag = names.tag(task, kind, name, stated.author, stated.model)
    measured = {"latency", "cost", board.quality} if kind == "inference" else set()
    others = stated.model_dump(exclude_unset=True, exclude={*Submission.model_fields, *measured})
    price = None if stated.costPerHour is None else schema.Price(usd_per_hour=stated.costPerHour)
    return Result(
        run_id=f"{task}-{kind}-{names.slug(name)}-{tag}",
        started=datetime.combine(stated.timestamp, time(), timezone.utc),
        status="reached" if met else "missed",
        ranked=False,
        unranked_because=[UNRANKED],
        entry=schema.EntryRecord(name=stated.model, framework=stated.framework),
        task=schema.TaskRecord(name=task, metric=board.goal.metric.name, target=board.goal.value),
        system=schema.System(price=price),
        self_reported=schema.SelfReport(
            author=stated.author,
            author_email=stated.authorEmail,
            model=stated.model,
            hardware=stated.hardware,
            code_url=stated.codeURL,
            extra=Extras(name=name, fields=others, columns=columns).model_dump(),
        ),
    )
