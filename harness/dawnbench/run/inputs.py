"""Resolving a plan's inputs: its data, its assets and its environment, fetched or built once."""

import json
from collections.abc import Iterator
from dataclasses import replace

from dawnbench.data import hub
from dawnbench.referee.plan import Plan
from dawnbench.referee.run import Inputs, SmokePass
from dawnbench.run import planning, plugins
from dawnbench.runtimes import Environment
from dawnbench.system import UserError, paths, seals
from dawnbench.system.files import digest
from dawnbench.tasks import assets, datasets, trained
from dawnbench.tasks.assets import AssetSpec, CachedAsset, FileAsset
from dawnbench.tasks.trained import CheckpointAsset


def resolve(plan: Plan) -> Inputs:
    inputs = _resolve(plan)
    if plan.previous and plan.previous.task.data_fingerprint != inputs.dataset.fingerprint:
        raise UserError("The earlier run had other data. Supply that with `dawnbench data`.")
    # The smoke pass is made once for each version of the source, environment and config.
    version = (plan.entry.source_hash, inputs.environment.identity, plan.device)
    passed = paths.cache("smoke-passes") / digest(*version, json.dumps(plan.config))[:32]
    if passed.exists() or not (smoke := planning.smoke_pass(plan)):
        return inputs
    return replace(inputs, smoke_pass=SmokePass(smoke, _resolve(smoke, inputs.environment), passed))


def repaired(plan: Plan, inputs: Inputs) -> Inputs:
    """The same inputs for a set's next run, repaired if a local run has written to the cache."""
    folders = (inputs.dataset.folder, *(asset.path.parent for asset in inputs.assets.values()))
    if all(map(seals.is_intact, folders)):
        return inputs
    if (again := resolve(plan)).dataset.fingerprint != inputs.dataset.fingerprint:
        raise UserError("Other data was supplied for the task during the set, which ends it.")
    return again


def _resolve(plan: Plan, environment: Environment | None = None) -> Inputs:
    """The data comes before the build, so that a machine that is offline fails at once."""
    dataset = (datasets.smoke if plan.settings.smoke else datasets.obtain)(plan.task)
    return Inputs(
        dataset=dataset,
        made_up=dataset if plan.settings.smoke else datasets.smoke(plan.task),
        assets={key: _asset(plan, asset) for key, asset in plan.assets.items()},
        environment=environment or plan.runtime.build(plan.entry, plan.flavour),
        training_hooks=[hook for each in plugins.installed() if (hook := each.resolve(plan))],
    )


def _asset(plan: Plan, asset: AssetSpec) -> CachedAsset:
    if isinstance(asset, hub.HubAsset):
        return assets.from_hub(asset)
    if isinstance(asset, assets.PathAsset):
        return assets.from_path(asset)
    if isinstance(asset, FileAsset):
        return (assets.stand_in if plan.settings.smoke else assets.obtain)(asset, plan.task)
    if not (found := checkpoint_search(plan, asset).find(plan.settings.output, plan.entry)):
        raise UserError(f"{plan.entry.name} needs a run of {asset.entry}. Make that first.")
    return assets.from_run(found)


def checkpoint_search(plan: Plan, asset: CheckpointAsset) -> trained.Search:
    dataset = datasets.prepared(plan.task)
    fingerprint = dataset.fingerprint if dataset else None
    return trained.Search(asset, plan.task.name, plan.target, plan.settings.smoke, fingerprint)


def checkpoints(plan: Plan) -> Iterator[tuple[CheckpointAsset, trained.RunCheckpoint | None]]:
    """Each asset that is another entry's checkpoint, with the run that has it, if there is one."""
    for asset in plan.assets.values():
        if isinstance(asset, CheckpointAsset):
            yield asset, checkpoint_search(plan, asset).find(plan.settings.output, plan.entry)


def to_download(plan: Plan) -> list[str]:
    needed: list[object] = [] if plan.settings.smoke else [*datasets.to_download(plan.task)]
    for asset in plan.assets.values():
        if isinstance(asset, hub.HubAsset) and not asset.home.exists():
            needed.append(asset)
        elif isinstance(asset, FileAsset):
            made_up = asset.allowed and plan.settings.smoke
            if not (made_up or assets.cached(asset) or asset.download.path.exists()):
                needed.append(asset.download)
    return sorted(set(map(str, needed)))
