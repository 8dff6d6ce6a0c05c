"""Checks on the earlier run that `checkpoint=` or `resume=` names."""

from dawnbench.config.entries import Entry
from dawnbench.config.settings import Settings
from dawnbench.machine import description
from dawnbench.referee.plan import Plan
from dawnbench.results import Result, store
from dawnbench.system import UserError


def previous_run(settings: Settings, entry: Entry) -> Result | None:
    if not (folder := settings.checkpoint or settings.resume):
        return None
    if settings.runs > 1 or (settings.checkpoint and settings.resume):
        raise UserError("Use only one of checkpoint=, resume= and runs=.")
    if not (folder / "result.json").exists():
        raise UserError(f"{folder} is not a run's folder: it has no result.json.")
    previous = store.read(Result, folder / "result.json")
    curve = previous.training.curve if previous.training and entry.trains else []
    if not curve or not store.checkpoint_folder(folder, len(curve) - 1).exists():
        raise UserError(f"{folder} has no checkpoint to go on from, or has lost its last one.")
    if previous.entry.base != entry.framework:
        raise UserError(f"{folder} is a run of {previous.entry.name}, in another framework.")
    if settings.resume and not entry.resumes:
        raise UserError(f"{entry.name} cannot be resumed: it never reads `run.resume_from`.")
    return previous


def check(plan: Plan) -> None:
    if not (previous := plan.previous):
        return
    assert previous.training
    if (previous.task.name, previous.conditions.smoke) != (plan.task.name, plan.settings.smoke):
        raise UserError("`task` and `smoke` come from the earlier run. Leave them out.")
    carried = previous.training.curve[-1].seconds
    if plan.settings.resume and carried >= plan.time_limit:
        raise UserError(f"The clock goes on from {carried:.1f} s. Raise time_limit.")
    before, here = previous.system, description.describe(plan.gpus)
    if plan.price and (before.cpu, before.cores, before.gpus) != (here.cpu, here.cores, here.gpus):
        raise UserError("The earlier run had other hardware, so no one price fits. Give none.")
