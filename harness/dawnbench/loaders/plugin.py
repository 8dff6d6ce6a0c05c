"""`loader=` in a run: install the loader, and give the entry its data in the loader's format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

from dawnbench.loaders import adapters
from dawnbench.loaders.adapters import Loader
from dawnbench.loaders.repackaging import Declined, Installed
from dawnbench.referee.plan import Plan, RunConfig
from dawnbench.referee.run import Run, TrainingHook, TrainingOptions
from dawnbench.run.plugins import Plugin
from dawnbench.runtimes import Environment


class Loading(Plugin):
    def compose(self, config: RunConfig) -> RunConfig:
        if not (chosen := adapters.chosen(entry := config.entry, config.config)):
            return config
        return replace(config, entry=replace(entry, layer=chosen.layer(entry.files)))

    def announce(self, plan: Plan) -> dict[str, str]:
        if not (loader := _converter(plan)):
            return {}
        copy = f"a second copy as {loader.description.format}, made once, off the clock"
        return {"data": f"if possible, {copy}" if loader.description.convert_optional else copy}

    def resolve(self, plan: Plan) -> TrainingHook | None:
        if not (loader := _converter(plan)) or not plan.entry.trains or plan.settings.checkpoint:
            return None
        return partial(_repackaged, loader, cache(partial(_environment, loader, plan)))


def _converter(plan: Plan) -> Loader | None:
    """The run's loader, if it has a format of its own."""
    chosen = adapters.chosen(plan.entry, plan.config)
    return adapters.own(chosen.name) if chosen and chosen.format else None


def _environment(loader: Loader, plan: Plan) -> Environment:
    if loader.description.convert_base == "pytorch":
        return plan.runtime.build(loader.entry, plan.flavour)
    files = loader.entry.files | {"Dockerfile": b"ARG BASE=dawnbench-plain\nFROM ${BASE}\n"}
    return plan.runtime.build(replace(loader.entry, files=files), "plain")


@contextmanager
def _repackaged(
    loader: Loader, environment: Callable[[], Environment], run: Run, options: TrainingOptions
) -> Iterator[None]:
    dataset = run.inputs.dataset
    if not loader.converts(dataset.train):
        yield
        return
    installed = Installed(loader, environment(), run.plan.settings, run.log_path("repackaging.log"))
    # Ids follow the order of the files, which can differ between folders with one fingerprint.
    identity = f"{run.plan.task.name} {dataset.folder.name} {dataset.fingerprint}"
    with suppress(Declined):
        if run.other_split:  # this split is used only once, so its copy is not cached
            installed.convert(run.other_split, folder := run.folder / "repackaged")
        else:
            folder, run.result.repackaging = installed.repackaged(dataset.train, identity)
        options.data["repackaged"] = folder
    yield
