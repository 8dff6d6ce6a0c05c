"""A run's result as far as the plan decides it. The referee fills in the rest."""

from dataclasses import replace
from importlib.metadata import version

from dawnbench.config.composition import entry_config
from dawnbench.config.entries import hash_files
from dawnbench.config.overrides import recorded, without_private_paths
from dawnbench.machine import description
from dawnbench.referee import rules
from dawnbench.referee.plan import Plan
from dawnbench.results import store
from dawnbench.results.schema import RULES, Audit, Conditions, EntryRecord, Result, TaskRecord
from dawnbench.runtimes import ISOLATED
from dawnbench.tasks import assets, datasets


def draft_result(plan: Plan) -> Result:
    """Data and assets that are still to be downloaded are taken to be the official ones."""
    dataset, metric = datasets.prepared(plan.task), plan.task.metric
    system = description.describe(plan.gpus)
    system.runtime, system.runtime_version = plan.runtime.name, plan.runtime.version
    system.instance, system.price = plan.overrides.instance, plan.price
    system.devices, system.ranks = plan.settings.device_count, plan.ranks
    return Result(
        run_id=store.new_id(),
        started=store.now(),
        harness_version=version("dawnbench"),
        rules=RULES,
        status="interrupted",
        ranked=False,
        unranked_because=[],
        conditions=_conditions(plan),
        entry=_entry(plan),
        task=TaskRecord(
            name=plan.task.name,
            metric=metric.name,
            direction=metric.direction,
            unit=metric.unit,
            target=plan.target.value,
            own_target=plan.target.value != plan.task.rules.target,
            official_data=dataset.official if dataset else True,
        ),
        audit=Audit(left_out=rules.left_out(plan.task)) if plan.audited else None,
        system=system,
    )


def _conditions(plan: Plan) -> Conditions:
    settings, previous = plan.settings, plan.previous
    limits = settings.limits.model_dump() | rules.limits_of(plan.task)
    previous_id = previous.run_id if previous else None
    resumed_before = previous.conditions.resumed_from if previous else None
    return Conditions(
        isolated=plan.runtime.name in ISOLATED,
        smoke=settings.smoke,
        watched=plan.watched,
        profiled=settings.profiler is not None,
        referee_seed=settings.seed is None,
        time_limit=plan.time_limit,
        limits=limits,
        raised_limits=rules.raised_limits(limits, plan.task),
        rescored_from=previous_id if settings.checkpoint else None,
        resumed_from=previous_id if settings.resume else resumed_before,
    )


def _entry(plan: Plan) -> EntryRecord:
    """The overrides and the config are recorded without the paths of the user's files."""
    entry, given, smoke = plan.entry, plan.overrides, plan.settings.smoke
    public = replace(
        given,
        entry=without_private_paths(given.entry),
        by_device=without_private_paths(given.by_device),
    )
    return EntryRecord(
        name=entry.name,
        framework=previous.entry.framework if (previous := plan.previous) else entry.framework,
        base=entry.framework,
        source_hash=entry.source_hash,
        pins_hash=hash_files(entry.pins),
        git_commit=entry.git_commit,
        overrides=recorded(public, entry, smoke),
        config=plan.config if public == given else entry_config(entry, public, smoke),
        assets=[assets.expected(asset) for asset in plan.assets.values()],
    )
