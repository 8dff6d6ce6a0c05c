"""The checks of `verify` that compare a result.json with itself, its task and its snapshot."""

import json
import math
from collections.abc import Iterator
from datetime import timedelta
from operator import attrgetter
from typing import Any

from dawnbench import tasks
from dawnbench.config.composition import entry_config
from dawnbench.config.entries import Entry, hash_files
from dawnbench.config.overrides import Overrides, by_device
from dawnbench.machine import instances
from dawnbench.referee import rules
from dawnbench.results import figures, judging, ranking
from dawnbench.results.schema import RULES, Record, Result
from dawnbench.run import planning
from dawnbench.runtimes import ISOLATED
from dawnbench.submissions.stored import StoredRun
from dawnbench.system import UserError, paths
from dawnbench.tasks import assets

Problems = Iterator[str]


class Unchecked(Exception):
    """A check cannot be made here. The message completes "not checked: "."""


class AuditFailure(str):
    """A problem with the entry itself, which submitting the run again would not mend."""


def differs(name: str, claimed: Any, actual: Any, origin: str) -> Problems:
    """For example: "inference.items is 10, but the stored round trips give 360"."""
    numbers = isinstance(claimed, float) and isinstance(actual, float)
    if not (math.isclose(claimed, actual, rel_tol=1e-9) if numbers else claimed == actual):
        yield f"{name} is {claimed!r:.200}, but {origin} {actual!r:.200}"


def expect(record: Record, origin: str, values: dict[str, Any]) -> Problems:
    """Compare each field of the record, named as in "task.target", with its recomputed value."""
    for name, actual in values.items():
        yield from differs(name, attrgetter(name)(record), actual, origin)


def find_task(name: str) -> tasks.Task:
    if name not in tasks.names():
        raise Unchecked(f"rules and quality, for want of the task {name!r}; set {tasks.FOLDERS}")
    return tasks.find(name)


def arithmetic(result: Result) -> Problems:
    """The only check that applies to a self-reported result too."""
    if training := result.training:
        origins = {"cost_usd": "price and time give", "added_seconds": "the confirmation gives"}
        for key, due in figures.derived(result).items():
            yield from expect(result, origins.get(key, "the curve gives"), {f"training.{key}": due})
        times = [point.seconds for point in training.curve]
        times += [] if training.wall_seconds is None else [training.wall_seconds]
        if times != sorted(times) and not result.self_reported:
            yield "training.curve: its seconds do not rise up to training.wall_seconds"
    ranked = not (result.unranked_because or result.self_reported)
    yield from expect(result, "unranked_because makes it", {"ranked": ranked})
    if result.rules > 1:
        yield from expect(result, "it is", {"standing": ranking.standing(result)})
    if result.inference:
        meets = result.task.goal.is_met(result.inference.quality)
        yield from expect(result, "it is", {"inference.meets_target": meets})


def status(result: Result) -> Problems:
    if result.status not in ("reached", "missed"):
        return
    if not result.inference or result.error:
        yield f"status is '{result.status}', but the run has an error or no inference"
        return
    met, origin = result.task.goal.is_met(result.inference.quality), "its quality gives"
    if result.training:
        met, origin = figures.counting(result) is not None, "the curve gives"
    yield from expect(result, origin, {"status": "reached" if met else "missed"})


def snapshot(run: StoredRun) -> Problems:
    """Whether the snapshot is the code, pins and config that the result names."""
    result, recorded, entry, gives = run.result, run.result.entry, run.entry(), "the snapshot gives"
    hashes = {"entry.source_hash": entry.source_hash, "entry.pins_hash": hash_files(entry.pins)}
    yield from expect(result, gives, hashes | {"entry.base": entry.framework})
    if entry.trains != bool(result.training):
        yield "training: the result and the snapshot disagree on whether the entry trains"
    if result.inference and entry.prepares != bool(result.preparation):
        yield "preparation: the result and the snapshot disagree on whether the entry prepares"
    try:
        values = entry_config(entry, planning.repeating(result, entry), result.conditions.smoke)
    except UserError:
        if result.rules == 1:  # it cannot rank, so YAML that only older releases accept may pass
            _excuse_old_yaml(entry)
        raise
    values = json.loads(paths.without_home(json.dumps(values, ensure_ascii=False)))
    for key in sorted(values.keys() | recorded.config.keys()):
        yield from differs(f"entry.config.{key}", recorded.config.get(key), values.get(key), gives)
    if result.inference and result.training and not result.conditions.rescored_from:
        loader, made = values.get("loader"), result.repackaging
        loader = loader if entry.takes_loader and isinstance(loader, dict) else {}
        if made or not loader.get("convert_optional"):
            yield from differs("repackaging", made and made.format, loader.get("format"), gives)
    declared = assets.parse(values, find_task(result.task.name)).values()
    expected = [(asset.name, asset.revision) for asset in map(assets.expected, declared)]
    used = [(asset.name, asset.revision) for asset in recorded.assets]
    yield from differs("entry.assets", used, expected, gives)


def _excuse_old_yaml(entry: Entry) -> None:
    """Raise Unchecked if the YAML is refused even without the result's overrides."""
    try:
        entry_config(entry, Overrides(by_device=by_device(entry)["cpu"]), smoke=False)
    except UserError as error:
        raise Unchecked(f"the config, whose YAML this release refuses: {error}") from None


def rank(result: Result) -> Problems:
    """Whether the run had the task's metric and target and, if it is ranked, kept the rules."""
    task, isolated = find_task(result.task.name), result.system.runtime in ISOLATED
    for key in ("metric", "direction", "unit"):
        yield from expect(result, "the task's is", {f"task.{key}": getattr(task.rules, key)})
    yield from expect(result, "system.runtime makes it", {"conditions.isolated": isolated})
    if not result.task.own_target:
        yield from expect(result, "the task's is", {"task.target": task.rules.target})
    elif result.task.target == task.rules.target:
        yield "task.own_target is True, but task.target is the task's"
    if result.ranked:
        for reason in rules.unranked_because(result, task, trains=bool(result.training)):
            yield f"ranked is True, but {reason}"


def price(result: Result) -> Problems:
    system, paid = result.system, result.system.price
    if result.rules > 1 and paid:
        if paid.usd_per_hour == 0:
            yield "system.price.usd_per_hour is 0, which is no price"
        # The extra day allows for time zones.
        if paid.as_of and paid.as_of > result.started.date() + timedelta(days=1):
            yield f"system.price.as_of is {paid.as_of}, which is after the run"
    if system.instance:
        listed = instances.find(system.instance).price
        if mismatch := instances.mismatch(system.instance, system.gpus):
            yield f"system.instance: {mismatch}"
        if paid and listed and (paid.source, paid.as_of) == (listed.source, listed.as_of):
            name = "system.price.usd_per_hour"
            yield from differs(name, paid.usd_per_hour, listed.usd_per_hour, "its source gives")
    if paid and (reason := instances.cost_unranked_because(system)):
        raise Unchecked(f"the costs, which do not rank, as {reason}")


def audit(result: Result) -> Problems:
    """Judge the audit's recorded measurements again, by the version of the rules that it names."""
    if result.rules not in range(1, RULES + 1):
        yield f"rules is {result.rules}, but this dawnbench knows versions 1 to {RULES}"
    if result.rules == 1:
        if result.audit:
            yield "rules is 1, but the result has an audit"
        raise Unchecked(f"what the entry brought or left for later, as {ranking.BEFORE_THE_AUDIT}")
    if missing := rules.MOST_SECONDS.keys() - result.conditions.limits.keys():
        yield f"conditions.limits lacks {', '.join(sorted(missing))}"
    if not result.audit:
        return
    yield from (AuditFailure(f"it fails the audit: {found}") for found in judging.findings(result))
    task, its = find_task(result.task.name), "the task's is"
    if result.audit.control:
        yield from expect(result, its, {"audit.control.ceiling": task.rules.audit.ceiling})
    if result.audit.altered:
        yield from expect(result, its, {"audit.altered.margin": task.rules.audit.margin})
    if lacking := set(result.audit.left_out) - set(rules.left_out(task)):
        yield f"audit.left_out has the {' and '.join(sorted(lacking))}, but the task has a hook"
