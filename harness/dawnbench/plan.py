"""From a command line to everything that is decided before a run, and told to the user first."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Any

from dawnbench import adapters, config, earlier, figures, paths, ranking, results, runtimes, tasks
from dawnbench.config import Overrides, Settings
from dawnbench.data import assets, datasets, trained
from dawnbench.data.assets import Held
from dawnbench.entries import Entry, hash_files
from dawnbench.errors import UserError
from dawnbench.machine import description, gpus, instances
from dawnbench.results import Audit, Conditions, Price, Result

SMOKE_TIME_LIMIT = 120
TRAINING_ITEMS, MAX_TRAINING_ITEMS = 512, 50_000


@dataclass(frozen=True)
class Plan:
    entry: Entry
    overrides: Overrides
    settings: Settings
    config: dict[str, Any]
    task: tasks.Task
    assets: dict[str, assets.Wanted]
    price: Price | None
    cards: list[gpus.Card]
    flavour: str | None
    runtime: runtimes.Runtime
    why_local: str | None
    earlier: Result | None
    """The run named by `checkpoint=` or `resume=`."""
    weights: dict[trained.Weights, Held] = field(default_factory=dict, init=False)
    """Checkpoints among the assets, once obtained, so that all runs of a set get the same."""

    @property
    def device(self) -> str:
        return "cuda" if self.cards else "cpu"

    @property
    def ranks(self) -> int:
        """PyTorch trains in a process for each GPU; any other entry gets them all in one."""
        return gpus.count(self.settings) if self.entry.framework == "pytorch" else 1

    @property
    def converter(self) -> adapters.Loader | None:
        """The loader into whose format the training split is to be repackaged."""
        chosen = adapters.chosen(self.entry, self.config)
        return adapters.own(chosen.name) if chosen and chosen.format else None

    @property
    def watched(self) -> bool:
        return self.settings.watch or self.settings.debug

    @property
    def audited(self) -> bool:
        """Made-up data has nothing to find out, and a watched or profiled run's times are off."""
        settings = self.settings
        if self.earlier and not self.earlier.audit:  # it kept no checkpoint for a steady curve
            return False
        return settings.audit and not (settings.smoke or self.watched or settings.profiler)

    @property
    def target(self) -> float:
        return self.task.rules.target if self.settings.target is None else self.settings.target

    @property
    def time_limit(self) -> float:
        """A debugger may hold the entry for as long as its user likes."""
        default = SMOKE_TIME_LIMIT if self.settings.smoke else self.task.rules.time_limit
        return self.settings.time_limit or (1e9 if self.settings.debug else default)

    @property
    def training_items(self) -> int:
        """How many `prepare` is to be given."""
        return int(self.config.get("training_items", TRAINING_ITEMS))

    def has_control_run(self, official_data: bool) -> bool:
        """One is made for a set that is large enough to rank. The ceiling fits no other data."""
        can = self.audited and self.entry.trains and bool(self.task.rules.audit.thin)
        return can and official_data and self.settings.runs >= figures.SMALLEST_SET

    def need(self, weights: trained.Weights) -> trained.Need:
        dataset = datasets.prepared(self.task)
        fingerprint = dataset.fingerprint if dataset else None
        return trained.Need(weights, self.task.name, self.target, self.settings.smoke, fingerprint)

    def as_smoke(self, time_limit: float) -> "Plan":
        changes = {"smoke": True, "watch": False, "profiler": None, "time_limit": time_limit}
        values = config.entry_config(self.entry, self.overrides, smoke=True)
        return replace(
            self,
            settings=self.settings.model_copy(update=changes),
            config=values,
            assets=assets.declared(values, self.task),
        )

    def afresh(self, time_limit: float) -> "Plan":
        """The same entry and config, trained from the start and unwatched."""
        changes = {"watch": False, "checkpoint": None, "resume": None, "time_limit": time_limit}
        return replace(self, settings=self.settings.model_copy(update=changes), earlier=None)

    def draft(self) -> Result:
        """A result as far as it is known now. What is yet to be downloaded will be official."""
        entry, settings = self.entry, self.settings
        dataset = datasets.prepared(self.task)
        limits = settings.limits.model_dump() | ranking.limits_of(self.task)
        system = description.describe(self.cards)
        system.runtime, system.runtime_version = self.runtime.name, self.runtime.version
        system.instance, system.price = self.overrides.instance, self.price
        system.devices, system.ranks = gpus.count(settings), self.ranks
        resumed_before = self.earlier.conditions.resumed_from if self.earlier else None
        earlier_id = self.earlier.run_id if self.earlier else None
        public = replace(
            self.overrides,
            entry=trained.without_runs(self.overrides.entry),
            by_device=trained.without_runs(self.overrides.by_device),
        )
        values = self.config
        if public != self.overrides:
            values = config.entry_config(entry, public, settings.smoke)
        return Result(
            run_id=new_id(),
            started=now(),
            harness_version=version("dawnbench"),
            rules=results.RULES,
            status="interrupted",
            ranked=False,
            unranked_because=[],
            conditions=Conditions(
                isolated=self.runtime.isolated,
                smoke=settings.smoke,
                watched=self.watched,
                profiled=settings.profiler is not None,
                referee_seed=settings.seed is None,
                time_limit=self.time_limit,
                limits=limits,
                raised_limits=ranking.raised_limits(limits, self.task),
                rescored_from=earlier_id if settings.checkpoint else None,
                resumed_from=earlier_id if settings.resume else resumed_before,
            ),
            entry=results.Entry(
                name=entry.name,
                framework=entry.framework,
                source_hash=entry.source_hash,
                pins_hash=hash_files(entry.pins),
                git_commit=entry.git_commit,
                overrides=_recorded(public, entry, settings.smoke),
                config=values,
                assets=[assets.expected(asset) for asset in self.assets.values()],
            ),
            task=results.Task(
                name=self.task.name,
                metric=self.task.rules.metric,
                target=self.target,
                official_data=dataset.official if dataset else True,
            ),
            audit=Audit(left_out=ranking.left_out(self.task)) if self.audited else None,
            system=system,
        )


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def new_id() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def make(
    entry: Entry,
    arguments: Sequence[str],
    may_fall_back: bool = True,
    repeats: Result | None = None,
) -> Plan:
    """`may_fall_back` lets a reference entry run locally where Docker cannot be used.

    `repeats` is a result whose task, target and overrides come before the arguments.
    """
    settings = config.settings(config.route(arguments, entry))
    if settings.debug and gpus.count(settings) > 1:
        raise UserError("debug=true takes one process. Use gpus=1.")
    cards = gpus.select(settings, entry.framework)
    if settings.profiler and (settings.checkpoint or not entry.trains):
        raise UserError(f"A profile is of training steps, and this run of {entry.name} has none.")
    folder = settings.checkpoint or settings.resume
    before = earlier.read(folder, settings, entry) if folder else None
    if repeats := repeats or before:
        overrides = repeating(repeats, entry, arguments)
    else:
        usual = config.by_device(entry)["cuda" if cards else "cpu"]
        overrides = config.route(arguments, entry, usual)
    settings = config.settings(overrides)
    values = config.entry_config(entry, overrides, settings.smoke)
    task, declared = needs(entry, values)
    if loader := adapters.chosen(entry, values):
        entry = replace(entry, layer=loader.layer(entry.files))
    price = instances.price(overrides.instance, settings)
    flavour = entry.framework and gpus.flavour(entry.framework, cards, settings.runtime.flavour)
    runtime, why_local = runtimes.choose(settings, entry, cards, may_fall_back)
    plan = Plan(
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
        before,
    )
    earlier.check(plan)
    return plan


def needs(entry: Entry, values: dict[str, Any]) -> tuple[tasks.Task, dict[str, assets.Wanted]]:
    """A config's task and assets. What is wrong in it is refused now, not after training."""
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UserError(f"The config of {entry.name} must be plain JSON values: {error}.") from None
    task = tasks.find(values["task"])
    task.presenter(values)
    count = values.get("training_items", TRAINING_ITEMS)
    if entry.prepares and not (type(count) is int and 1 <= count <= MAX_TRAINING_ITEMS):
        raise UserError(
            f"`training_items` is {count!r}. It takes a count from 1 to {MAX_TRAINING_ITEMS:,}."
        )
    return task, assets.declared(values, task)


def repeating(result: Result, entry: Entry, arguments: Sequence[str] = ()) -> Overrides:
    """The task, target and config that an entry had in a result, and then these arguments."""
    if stray := [o for o in result.entry.overrides if not config.is_for_entry(o)]:
        raise UserError(
            f"The result's entry.overrides holds '{stray[0]}', which is not the entry's."
        )
    users, listed = list(map(paths.with_home, result.entry.overrides)), _of_any_device(entry)
    by_device = [override for override in dict.fromkeys(users) if override in listed]
    for override in by_device:
        users.remove(override)
    task, smoke = result.task, result.conditions.smoke
    first = [f"task={task.name}", f"target={task.target}", f"smoke={smoke}"]
    return config.route([*first, *users, *arguments], entry, by_device)


def _recorded(overrides: Overrides, entry: Entry, smoke: bool) -> list[str]:
    """A result has one list, in which `repeating` takes those of `by_device` to be the entry's.

    Only the smoke block tells them from the user's, so there a user's twin is listed twice.
    """
    listed = _of_any_device(entry) if smoke else set()
    return [*overrides.by_device, *(o for o in overrides.entry if o in listed), *overrides.entry]


def _of_any_device(entry: Entry) -> set[str]:
    return {override for listed in config.by_device(entry).values() for override in listed}
