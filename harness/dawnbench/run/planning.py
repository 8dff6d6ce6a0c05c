"""From a command line to a plan: compose the config, then bind it to this machine.

Whatever can be refused is refused here, before anything is downloaded or built.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

from dawnbench import runtimes, tasks
from dawnbench.config.composition import entry_config, harness_settings
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import Overrides, asset_paths, by_device, restored, route
from dawnbench.machine import instances, nvidia
from dawnbench.referee.plan import Plan, RunConfig
from dawnbench.results import Result
from dawnbench.run import plugins, resuming
from dawnbench.system import UserError
from dawnbench.tasks import assets
from dawnbench.tasks.assets import PathAsset

MOST_ITEMS = 50_000
SMOKE_PASS_SECONDS = 30


def make(
    entry: Entry,
    arguments: Sequence[str],
    may_fall_back: bool = True,
    repeats: Result | None = None,
) -> Plan:
    """Plan `dawnbench run ENTRY ARGUMENTS`.

    With `may_fall_back`, a reference entry runs locally where Docker cannot be used. With
    `repeats`, that result's task, target and overrides come before the arguments.
    """
    given = route(arguments, entry)
    settings = harness_settings(given)
    if settings.debug and settings.device_count > 1:
        raise UserError("debug=true takes one process. Use gpus=1.")
    gpus = nvidia.select(settings, entry.framework)  # first, as an entry has defaults by device
    previous = resuming.previous_run(settings, entry)
    if repeats := repeats or previous:
        overrides = repeating(repeats, entry, arguments)
    else:
        defaults = by_device(entry, given.task)["cuda" if gpus else "cpu"]
        overrides = route(arguments, entry, defaults)
    config = compose(entry, overrides)
    _require_typed_paths(config, asset_paths(arguments))

    flavour = entry.framework and nvidia.flavour(entry.framework, gpus, settings.runtime.flavour)
    runtime, why_local = runtimes.choose(settings, entry, gpus, may_fall_back)
    plan = Plan(
        **vars(config),
        gpus=gpus,
        flavour=flavour,
        runtime=runtime,
        why_local=why_local,
        previous=previous,
    )
    resuming.check(plan)
    return plan


def compose(entry: Entry, overrides: Overrides) -> RunConfig:
    """Compose and check a run's config. This asks nothing of the machine."""
    settings = harness_settings(overrides)
    values = entry_config(entry, overrides, settings.smoke)
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UserError(f"The config of {entry.name} must be plain JSON values: {error}.") from None
    task = tasks.find(values["task"])
    task.presenter(values)  # which refuses a config that it cannot follow
    price = instances.price(overrides.instance, settings)
    declared = assets.parse(values, task)
    entry = entry.for_run(overrides.entry)
    config = RunConfig(entry, overrides, settings, values, task, declared, price)
    if not task.metric.allows(config.target.value):
        raise UserError(f"A setting is wrong. target: {task.metric.name} is from 0 to 1.")
    count = config.training_items
    if entry.prepares and not (type(count) is int and 1 <= count <= MOST_ITEMS):
        raise UserError(
            f"`training_items` is {count!r}. It takes a count from 1 to {MOST_ITEMS:,}."
        )
    for plugin in plugins.installed():
        config = plugin.compose(config)
    return config


def smoke_pass(plan: Plan) -> Plan | None:
    """The plan of the short run on made-up data that comes before training, if there is one."""
    settings = plan.settings
    skipped = settings.smoke or settings.debug or plan.previous
    if skipped or not (settings.smoke_first and plan.entry.trains):
        return None
    values = entry_config(plan.entry, plan.overrides, smoke=True)
    limit = min(plan.time_limit, SMOKE_PASS_SECONDS)
    changes = {"smoke": True, "watch": False, "profiler": None, "time_limit": limit}
    settings = settings.model_copy(update=changes)
    smoke = replace(plan, settings=settings, config=values, assets=assets.parse(values, plan.task))
    _require_typed_paths(smoke, [a.path for a in plan.assets.values() if isinstance(a, PathAsset)])
    return smoke


def _require_typed_paths(config: RunConfig, typed: Sequence[str]) -> None:
    """A stranger's entry or result must not be able to ask for `{path: ~/.ssh}`."""
    for key, asset in config.assets.items():
        if isinstance(asset, PathAsset) and asset.path not in typed:
            raise UserError(
                f"The asset '{key}' is a file of this machine, which only you can name. "
                f"To give it to {config.entry.name}, add '++entry.assets.{key}={{path: FILE}}'."
            )


def repeating(result: Result, entry: Entry, arguments: Sequence[str] = ()) -> Overrides:
    """The overrides that give an entry a result's task, target and config, then the arguments."""
    task, smoke = result.task, result.conditions.smoke
    first = [f"task={task.name}", f"target={task.target}", f"smoke={smoke}"]
    usual, users = restored(result.entry.overrides, entry)
    return route([*first, *users, *arguments], entry, usual)
