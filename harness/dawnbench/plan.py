"""From a command line to everything that is decided before a run, and told to the user first."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dawnbench import config, paths, results, runtimes, tasks
from dawnbench.config import Overrides, Settings
from dawnbench.data import assets, datasets
from dawnbench.entries import Entry, hash_files
from dawnbench.errors import UserError
from dawnbench.machine import description, gpus, instances
from dawnbench.results import Asset, Conditions, Price, Result

SMOKE_TIME_LIMIT = 120


@dataclass(frozen=True)
class Plan:
    entry: Entry
    overrides: Overrides
    settings: Settings
    config: dict[str, Any]
    task: tasks.Task
    assets: dict[str, assets.Declared]
    price: Price | None
    cards: list[gpus.Card]
    flavour: str | None
    runtime: runtimes.Runtime
    why_local: str | None
    earlier: Result | None
    """The run named by `checkpoint=` or `resume=`."""

    @property
    def device(self) -> str:
        return "cuda" if self.cards else "cpu"

    @property
    def ranks(self) -> int:
        """PyTorch trains in a process for each GPU; any other entry gets them all in one."""
        return gpus.count(self.settings) if self.entry.framework == "pytorch" else 1

    @property
    def watched(self) -> bool:
        return self.settings.watch or self.settings.debug

    @property
    def target(self) -> float:
        return self.task.rules.target if self.settings.target is None else self.settings.target

    @property
    def time_limit(self) -> float:
        """A debugger may hold the entry for as long as its user likes."""
        default = SMOKE_TIME_LIMIT if self.settings.smoke else self.task.rules.time_limit
        return self.settings.time_limit or (1e9 if self.settings.debug else default)

    def as_smoke(self, time_limit: float) -> "Plan":
        changes = {"smoke": True, "watch": False, "time_limit": time_limit}
        values = config.entry_config(self.entry, self.overrides, smoke=True)
        return replace(
            self,
            settings=self.settings.model_copy(update=changes),
            config=values,
            assets=assets.declared(values, self.task),
        )

    def draft(self) -> Result:
        """A result as far as it is known now. What is yet to be downloaded will be official."""
        entry, settings = self.entry, self.settings
        dataset = datasets.prepared(self.task)
        usual = config.defaults()["limits"]
        system = description.describe(self.cards)
        system.runtime, system.runtime_version = self.runtime.name, self.runtime.version
        system.instance, system.price = self.overrides.instance, self.price
        system.devices, system.ranks = gpus.count(settings), self.ranks
        resumed_before = self.earlier.conditions.resumed_from if self.earlier else None
        earlier_id = self.earlier.run_id if self.earlier else None
        return Result(
            run_id=new_id(),
            started=now(),
            harness_version=version("dawnbench"),
            status="interrupted",
            ranked=False,
            unranked_because=[],
            conditions=Conditions(
                isolated=self.runtime.isolated,
                smoke=settings.smoke,
                watched=self.watched,
                referee_seed=settings.seed is None,
                time_limit=self.time_limit,
                raised_limits=[
                    name
                    for name in ("setup_seconds", "load_seconds")
                    if getattr(settings.limits, name) > usual[name]
                ],
                rescored_from=earlier_id if settings.checkpoint else None,
                resumed_from=earlier_id if settings.resume else resumed_before,
            ),
            entry=results.Entry(
                name=entry.name,
                framework=entry.framework,
                source_hash=entry.source_hash,
                pins_hash=hash_files(entry.pins),
                git_commit=entry.git_commit,
                overrides=self.overrides.entry,
                config=self.config,
                assets=[_expected(asset) for asset in self.assets.values()],
            ),
            task=results.Task(
                name=self.task.name,
                metric=self.task.rules.metric,
                target=self.target,
                official_data=dataset.official if dataset else True,
            ),
            system=system,
        )


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def new_id() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _expected(asset: assets.Declared) -> Asset:
    held = assets.held(asset)
    return held.record if held else Asset(name=asset.name, sha256="", official=asset.allowed)


def make(entry: Entry, arguments: Sequence[str], may_fall_back: bool = True) -> Plan:
    """`may_fall_back` lets a reference entry run locally where Docker cannot be used."""
    overrides = config.route(arguments, entry)
    settings = config.settings(overrides)
    earlier = None
    if folder := settings.checkpoint or settings.resume:
        earlier = _earlier_run(folder, settings, entry)
        overrides = config.route([*repeating(earlier), *arguments], entry)
        settings = config.settings(overrides)
    values = config.entry_config(entry, overrides, settings.smoke)
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UserError(f"The config of {entry.name} must be plain JSON values: {error}.") from None
    task = tasks.find(values["task"])
    if earlier and (earlier.task.name, earlier.conditions.smoke) != (task.name, settings.smoke):
        raise UserError("`task` and `smoke` come from the earlier run. Leave them out.")
    task.presenter(values)  # a wrong config is refused now, not after training
    declared = assets.declared(values, task)
    price = instances.price(overrides.instance, settings)
    if settings.debug and gpus.count(settings) > 1:
        raise UserError("debug=true takes one process. Use gpus=1.")
    cards = gpus.select(settings, entry.framework)
    flavour = entry.framework and gpus.flavour(entry.framework, cards, settings.runtime.flavour)
    if earlier:
        assert earlier.training
        carried = earlier.training.curve[-1].seconds
        if settings.resume and carried >= (settings.time_limit or task.rules.time_limit):
            raise UserError(f"The clock goes on from {carried:.1f} s. Raise time_limit.")
        before, here = earlier.system, description.describe(cards)
        if price and (before.cpu, before.cores, before.gpus) != (here.cpu, here.cores, here.gpus):
            raise UserError("The earlier run had other hardware, so no one price fits. Give none.")
    runtime, why_local = runtimes.choose(settings, entry, cards, may_fall_back)
    return Plan(
        entry,
        overrides,
        settings,
        values,
        task,
        declared,
        price,
        cards,
        flavour,
        runtime,
        why_local,
        earlier,
    )


def repeating(result: Result) -> list[str]:
    """The overrides that give an entry the task, target and config that it had in a result."""
    if stray := [o for o in result.entry.overrides if not config.is_for_entry(o)]:
        raise UserError(
            f"The result's entry.overrides holds '{stray[0]}', which is not the entry's."
        )
    return [
        f"task={result.task.name}",
        f"target={result.task.target}",
        f"smoke={result.conditions.smoke}",
        *map(paths.with_home, result.entry.overrides),
    ]


def _earlier_run(folder: Path, settings: Settings, entry: Entry) -> Result:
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
