"""Getting a plan's assets, of every kind, and saying beforehand what that will take."""

from dawnbench import console
from dawnbench import plan as plans
from dawnbench.data import assets, hub, trained
from dawnbench.data.assets import Held
from dawnbench.errors import EntryError, UserError
from dawnbench.files import checksum_folder
from dawnbench.plan import Plan
from dawnbench.results import Asset

# What a run that is started for its checkpoint has in common with the run that needs it.
INHERITED = ("runtime", "device", "gpus", "output", "limits", "time_limit", "smoke_first", "audit")


class NoCheckpoint(EntryError):
    """The run that was started for its checkpoint gave none."""


def obtain(plan: Plan, asset: assets.Wanted) -> Held:
    if isinstance(asset, trained.Weights):
        if asset not in plan.weights:
            found = _find(plan, asset) or _train(plan, asset)
            record = Asset(
                name=asset.entry,
                sha256=checksum_folder(found.checkpoint),
                official=False,
                run_id=found.result.run_id,
            )
            plan.weights[asset] = Held(found.checkpoint, record)
        return assets.copy_of(plan.weights[asset])
    if isinstance(asset, hub.Model):
        return assets.of_hub(asset)
    return (assets.stand_in if plan.settings.smoke else assets.obtain)(asset, plan.task)


def to_download(plan: Plan) -> list[str]:
    names = []
    for asset in plan.assets.values():
        if isinstance(asset, hub.Model) and not asset.home.exists():
            names.append(str(asset))
        elif isinstance(asset, assets.Declared):
            made_up = asset.allowed and plan.settings.smoke
            if not (made_up or assets.held(asset) or asset.download.path.exists()):
                names.append(str(asset.download))
    return names


def checkpoints(plan: Plan) -> list[str]:
    """In words, where each checkpoint among the assets will come from."""
    return [
        f"{asset.entry}, run {found.result.run_id}"
        if (found := _find(plan, asset))
        else f"{asset.entry}, which will be trained first"
        for asset in plan.assets.values()
        if isinstance(asset, trained.Weights)
    ]


def _find(plan: Plan, weights: trained.Weights) -> trained.Found | None:
    return plan.need(weights).find(plan.settings.output, plan.entry)


def _train(plan: Plan, weights: trained.Weights) -> trained.Found:
    from dawnbench import benchmark  # which gets its assets from here

    if not (entry := weights.trainer(plan.entry)).trains:
        raise UserError(f"{entry.name} is inference-only, so it has no checkpoint to give.")
    arguments = [o for o in plan.overrides.harness if o.split("=")[0].split(".")[0] in INHERITED]
    arguments += (f"task={plan.task.name}", f"target={plan.target}", f"smoke={plan.settings.smoke}")
    # It leaves the container only if the user said so, or as a reference entry that falls back.
    first = plans.make(entry, arguments, may_fall_back=plan.why_local is not None)
    for inner in first.assets.values():
        if isinstance(inner, trained.Weights) and not _find(first, inner):
            raise UserError(f"{entry.name} itself needs a run of {inner.entry}. Make that first.")
    console.say(
        f"{plan.entry.name} needs a checkpoint of {entry.name}, and {plan.settings.output} has "
        "none that will do. Training it now; Ctrl-C stops that."
    )
    outcome = benchmark.execute(first)
    if outcome.results[0].status == "interrupted":
        raise KeyboardInterrupt
    try:
        return plan.need(weights).take(outcome.path.parent)
    except UserError as error:
        raise NoCheckpoint(str(error)) from None
