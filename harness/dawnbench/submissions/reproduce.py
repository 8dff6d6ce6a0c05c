"""`dawnbench reproduce`: run a result's own snapshot, pins and config again."""

from collections.abc import Sequence
from pathlib import Path

from dawnbench import tasks
from dawnbench.run import execution, planning
from dawnbench.submissions import claims, compare, stored
from dawnbench.system import UserError, console


def reproduce(path: Path, overrides: Sequence[str]) -> tuple[compare.Comparison, execution.Outcome]:
    """A single run is repeated with its seed. A set is repeated with as many new seeds."""
    named = stored.read(path)
    run, result = named.runs[0], named.runs[0].result
    if result.self_reported:
        raise UserError(f"{path} is self-reported: it has no source to run.")
    tasks.find(result.task.name)  # this raises if the task is not set up here
    try:
        problems = list(claims.snapshot(run))
    except claims.Unchecked as reason:
        raise UserError(f"{run.folder} cannot be run again because of {reason}") from None
    if problems:
        raise UserError("\n  ".join([f"{run.folder} does not hold what was run:", *problems]))
    settings = {
        "time_limit": result.conditions.time_limit or None,
        "runs": len(named.run_set.runs) if named.run_set else None,
        "seed": None if named.run_set else result.entry.seed,
        "device": "cpu" if result.system.device == "cpu" else None,
        "gpus": result.system.devices if result.system.devices > 1 else None,
    }
    recorded = [f"{key}={value}" for key, value in settings.items() if value is not None]
    for limit in result.conditions.raised_limits:
        value = f" to {most:g}" if (most := result.conditions.limits.get(limit)) else ""
        console.say(f"The original raised limits.{limit}{value}; you may have to as well.")
    whole = named.with_its_set()
    original = named if compare.without_figures(whole) else whole
    plan = planning.make(run.entry(), [*recorded, *overrides], may_fall_back=False, repeats=result)
    outcome = execution.execute(plan)
    return compare.compare(original, stored.read(outcome.path)), outcome
