"""A result as DAWNBench submissions: one for its training and one for its inference."""

import json
from pathlib import Path
from typing import Any

from dawnbench.exchange import names, standing, units
from dawnbench.exchange.boards import BOARDS, KINDS, DawnBoard, Kind
from dawnbench.exchange.report import Skip
from dawnbench.exchange.submission import Extras
from dawnbench.results import figures, judging
from dawnbench.results.schema import Inference, Result


def kinds(result: Result) -> list[Kind]:
    """Which submissions a result gives. Raises Skip if DAWNBench would accept none."""
    if result.task.name not in BOARDS:
        raise Skip(f"DAWNBench has no board for {result.task.name}")
    if result.conditions.smoke:
        raise Skip("it is a smoke run, on made-up data")
    if result.status in ("failed", "interrupted"):
        raise Skip(f"its status is {result.status}")
    if not (result.self_reported or result.task.official_data):
        raise Skip("its data is not the official data set")
    if finding := next(judging.findings(result), None):
        raise Skip(f"it fails the audit: {finding}")
    if not any(parts := (result.training, result.inference)):
        raise Skip("it holds no measurement")
    return [kind for kind, part in zip(KINDS, parts, strict=True) if part]


def files(result: Result, kind: Kind, author: str, email: str) -> dict[Path, str]:
    board = BOARDS[result.task.name]
    extras = Extras.model_validate(result.self_reported.extra if result.self_reported else {})
    fields = _fields(result, extras, author, email)
    contents = {}
    if kind == "train" and result.training:
        contents[".tsv"] = _tsv(result, board, extras.columns)
    elif result.inference:
        fields |= _inference_fields(result.inference, board)
    contents[".json"] = json.dumps(fields, indent=4) + "\n"
    words = [names.slug(fields[key]) for key in ("author", "model", "hardware", "framework")]
    words[1] += f"-{names.tag(result.run_id)}"
    stem = Path(board.folder, kind, "_".join(words))
    return {stem.with_suffix(suffix): text for suffix, text in contents.items()}


def _fields(result: Result, extras: Extras, author: str, email: str) -> dict[str, Any]:
    stated, price = result.self_reported, result.system.price
    known = {
        "version": "v1.0",
        "author": stated.author if stated else author or "anonymous",
        "authorEmail": stated.author_email if stated else email or "anonymous@example.invalid",
        "framework": result.entry.framework or "unknown",
        "codeURL": stated.code_url if stated else None,
        "model": result.entry.name,
        "hardware": result.hardware,
        "costPerHour": price.usd_per_hour if price else None,
        "timestamp": result.started.date().isoformat(),
        "originalName": extras.name,
        "misc": None if stated else _provenance(result),
    }
    return _present(known) | extras.fields


def _provenance(result: Result) -> dict[str, Any]:
    """The `misc` field, with which a reader can find the run and subtract its set-up time."""
    included: dict[str, Any] = {
        "run_id": True,
        "harness_version": True,
        "entry": {"source_hash", "git_commit", "config", "seed"},
        "training": {"setup_seconds", "seconds_to_target", "added_seconds"},
        "system": {"price"},
    }
    return result.model_dump(mode="json", include=included) | standing.of(result)


def _tsv(result: Result, board: DawnBoard, unscored: dict[str, list[float]]) -> str:
    assert result.training
    curve = figures.audited_curve(result)
    if figures.first_at_target(curve, board.goal) is None:
        raise Skip(f"its training never reached DAWNBench's target, {board.goal}")
    if not unscored and all("top1" in p.other_scores for p in curve if p.quality is not None):
        top1 = (_quality(point.other_scores.get("top1", 0), board) for point in curve)
        unscored = {"top1Accuracy": list(top1)}
    for name in board.unscored:
        if len(unscored.get(name, ())) != len(curve):
            raise Skip(f"DAWNBench wants {name} for each checkpoint, and its training has none")
    setup = result.training.setup_seconds or 0
    rows = [
        (
            point.epoch,
            units.express(setup + point.seconds, units.hours),
            *(unscored[name][index] for name in board.unscored),
            _quality(point.quality, board),
        )
        for index, point in enumerate(curve)
        if point.quality is not None
    ]
    cells = ([repr(value).removesuffix(".0") for value in row] for row in rows)
    return "".join("\t".join(row) + "\n" for row in (board.columns, *cells))


def _inference_fields(inference: Inference, board: DawnBoard) -> dict[str, Any]:
    if not board.goal.is_met(inference.quality):
        raise Skip(f"its inference is below DAWNBench's target, {board.goal}")
    latency, cost = inference.latency_ms, inference.cost_usd_per_10k
    if latency is None and cost is None:
        raise Skip("its inference has neither a latency nor a cost")
    fields = {
        "latency": latency.mean if latency else None,
        "cost": None if cost is None else units.express(cost, units.per_item),
        board.quality: _quality(inference.quality, board),
    }
    return _present(fields)


def _quality(fraction: float, board: DawnBoard) -> float:
    return units.express(fraction, units.percent) if board.in_percent else fraction


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
