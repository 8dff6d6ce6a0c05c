"""Whether a result is ranked, from the facts that it records."""

from dawnbench.machine import instances
from dawnbench.results import OTHER_TARGET, Result
from dawnbench.tasks import Task


def unranked_because(result: Result, task: Task, trains: bool) -> list[str]:
    conditions, system = result.conditions, result.system
    real = not conditions.smoke
    rules = {
        "it is a smoke run, on made-up data": conditions.smoke,
        "it ran outside a container": not conditions.isolated,
        "the data is not the official data set": real and not result.task.official_data,
        f"{OTHER_TARGET} {task.rules.target}": result.task.target != task.rules.target,
        "the seed was chosen by the user": not conditions.referee_seed,
        "it was watched, so scoring shared the machine": conditions.watched,
        "it was profiled": conditions.profiled,
        "it scores an earlier run's checkpoints again": conditions.rescored_from is not None,
        "it was resumed": conditions.resumed_from is not None,
    }
    reasons = [reason for reason, applies in rules.items() if applies]
    reasons += (f"limits.{name} was raised" for name in conditions.raised_limits)
    if real and trains:
        reasons += (
            f"the asset {asset.name} is not a published file that the task allows"
            for asset in result.entry.assets
            if not asset.official
        )
    if system.instance and (mismatch := instances.mismatch(system.instance, system.gpus)):
        reasons.append(mismatch)
    return reasons
