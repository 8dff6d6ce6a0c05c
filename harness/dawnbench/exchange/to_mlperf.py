"""A result's training as an MLPerf Training log."""

import json
from pathlib import Path
from typing import Any

from dawnbench.exchange import names, standing
from dawnbench.exchange.report import Skip
from dawnbench.results import Result, figures

MARK = ":::MLLOG "
START, END, POINT = "INTERVAL_START", "INTERVAL_END", "POINT_IN_TIME"


def files(result: Result, author: str | None) -> dict[Path, str]:
    training = result.training
    if training is None or not training.curve:
        raise Skip("it has no training checkpoint, and the log is one of training")
    first = figures.counting(result)
    curve = figures.audited_curve(result)[: None if first is None else first + 1]
    reached = figures.of_run(result).train_seconds is not None
    end = curve[-1].seconds if reached else max(curve[-1].seconds, training.wall_seconds or 0)
    began = round(result.started.timestamp() * 1000)
    clock = began + round((training.setup_seconds or 0) * 1000)

    facts = {
        "submission_benchmark": result.task.name,
        "submission_org": result.self_reported.author if result.self_reported else author,
        "submission_platform": result.hardware,
        "submission_entry": result.entry.name,
        "seed": result.entry.seed,
    }
    lines = [_line(began, POINT, key, value) for key, value in facts.items() if value is not None]
    lines += [
        _line(began, START, "init_start"),
        _line(clock, END, "init_stop"),
        _line(clock, START, "run_start", run_id=result.run_id, **standing.of(result)),
    ]
    for point in curve:
        if point.quality is not None:
            moment = clock + round(point.seconds * 1000)
            epoch = int(point.epoch) if point.epoch.is_integer() else point.epoch
            lines.append(_line(moment, POINT, "eval_accuracy", point.quality, epoch_num=epoch))
    status = "success" if reached else "aborted"
    lines.append(_line(clock + round(end * 1000), END, "run_stop", status=status))
    return {Path(names.slug(result.entry.name), f"result_{result.run_id}.txt"): "".join(lines)}


def _line(time_ms: int, event_type: str, key: str, value: Any = None, **metadata: Any) -> str:
    event = {
        "namespace": "",
        "time_ms": time_ms,
        "event_type": event_type,
        "key": key,
        "value": value,
        "metadata": metadata,
    }
    # MLPerf's parser reads from the last MARK on a line, so one inside a name is escaped.
    return MARK + json.dumps(event).replace(MARK, "\\u003a" + MARK[1:]) + "\n"
