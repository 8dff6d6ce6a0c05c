"""Going on from an earlier run, with `checkpoint=` or `resume=`: all that must hold for that."""

from pathlib import Path
from typing import TYPE_CHECKING

from dawnbench import results
from dawnbench.config import Settings
from dawnbench.entries import Entry
from dawnbench.errors import UserError
from dawnbench.machine import description
from dawnbench.results import Result

if TYPE_CHECKING:
    from dawnbench.plan import Plan


def read(folder: Path, settings: Settings, entry: Entry) -> Result:
    if settings.runs > 1 or (settings.checkpoint and settings.resume):
        raise UserError("Use only one of checkpoint=, resume= and runs=.")
    if not (folder / "result.json").exists():
        raise UserError(f"{folder} is not a run's folder: it has no result.json.")
    earlier = results.read(Result, folder / "result.json")
    curve = earlier.training.curve if earlier.training and entry.trains else []
    if not curve or not results.checkpoint_folder(folder, len(curve) - 1).exists():
        raise UserError(f"{folder} has no checkpoint to go on from, or has lost its last one.")
    if earlier.entry.framework != entry.framework:
        raise UserError(f"{folder} is a run of {earlier.entry.name}, in another framework.")
    if settings.resume and not entry.resumes:
        raise UserError(f"{entry.name} cannot be resumed: it never reads `run.resume_from`.")
    return earlier


def check(plan: "Plan", fingerprint: str | None = None) -> None:
    """Refuse a plan that does not fit its earlier run. The data's fingerprint is known last."""
    if not (earlier := plan.earlier):
        return
    assert earlier.training
    if (earlier.task.name, earlier.conditions.smoke) != (plan.task.name, plan.settings.smoke):
        raise UserError("`task` and `smoke` come from the earlier run. Leave them out.")
    carried = earlier.training.curve[-1].seconds
    if plan.settings.resume and carried >= plan.time_limit:
        raise UserError(f"The clock goes on from {carried:.1f} s. Raise time_limit.")
    before, here = earlier.system, description.describe(plan.cards)
    if plan.price and (before.cpu, before.cores, before.gpus) != (here.cpu, here.cores, here.gpus):
        raise UserError("The earlier run had other hardware, so no one price fits. Give none.")
    if fingerprint and fingerprint != earlier.task.data_fingerprint:
        raise UserError("The earlier run had other data. Supply that with `dawnbench data`.")
