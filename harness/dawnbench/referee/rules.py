"""The rules that a run must keep for its set to be ranked."""

from collections.abc import Mapping
from typing import Literal

from dawnbench.machine import instances
from dawnbench.results import Result, judging
from dawnbench.tasks import Task

# These are rules, so they are not read from conf/config.yaml, which a user may edit.
MOST_SECONDS = {"setup_seconds": 1800, "load_seconds": 600, "answer_seconds": 600}


def limits_of(task: Task) -> dict[str, float]:
    caps = {f"checkpoints.{name}": cap for name, cap in task.rules.checkpoints}
    return {"batch_size": task.rules.batch_size, **caps}


def raised_limits(limits: Mapping[str, float | None], task: Task) -> list[str]:
    allowed = MOST_SECONDS | limits_of(task)
    return [name for name, most in allowed.items() if (limits.get(name) or 0) > most]


def left_out(task: Task) -> list[Literal["altered items", "control run"]]:
    checks: list[Literal["altered items", "control run"]] = []
    if not task.rules.audit.alter:
        checks.append("altered items")
    if not task.rules.audit.thin:
        checks.append("control run")
    return checks


def unranked_because(result: Result, task: Task, trains: bool) -> list[str]:
    """Each rule that the run broke, in the version of the rules under which it was made."""
    conditions, system = result.conditions, result.system
    real, target = not conditions.smoke, task.rules.target
    due_an_audit = result.rules > 1 and real and not (conditions.watched or conditions.profiled)
    rules = {
        "it is a smoke run, on made-up data": conditions.smoke,
        "it ran outside a container": not conditions.isolated,
        "the data is not the official data set": real and not result.task.official_data,
        f"the target is not the task's {target}": result.task.target != target,
        "the seed was chosen by the user": not conditions.referee_seed,
        "it was watched, so scoring shared the machine": conditions.watched,
        "it was profiled": conditions.profiled,
        "it scores an earlier run's checkpoints again": conditions.rescored_from is not None,
        "it was resumed": conditions.resumed_from is not None,
        "it was not audited": due_an_audit and not result.audit,
    }
    reasons = [reason for reason, applies in rules.items() if applies]
    raised = dict.fromkeys([*conditions.raised_limits, *raised_limits(conditions.limits, task)])
    reasons += (f"limits.{name} was raised" for name in raised)
    if real and trains:
        reasons += (
            f"the asset {asset.name} is not a published file that the task allows"
            for asset in result.entry.assets
            if not asset.official
        )
    if system.instance and (mismatch := instances.mismatch(system.instance, system.gpus)):
        reasons.append(mismatch)
    return [*reasons, *judging.findings(result)]
