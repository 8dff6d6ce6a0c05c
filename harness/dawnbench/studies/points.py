"""Expanding a study into points (configs) and trials (a point with one seed)."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

from dawnbench.config import entries
from dawnbench.config.composition import harness_settings
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import Overrides, by_device, key_of, route
from dawnbench.config.settings import Settings
from dawnbench.referee.plan import RunConfig
from dawnbench.run import planning
from dawnbench.studies import sweeps
from dawnbench.studies.definition import Study
from dawnbench.studies.record import label
from dawnbench.system import UserError, console
from dawnbench.system.files import digest
from dawnbench.tasks.assets import PathAsset

# These decide how many runs there are and where they go, not what one of them measures.
_NOT_CONTENT = {"runs", "seed", "output", "smoke_first"}


@dataclass(frozen=True)
class StudyPoint:
    """One config of one entry. Points with the same name differ only in their tuned values."""

    name: str
    tuned: str
    overrides: list[str]
    config: RunConfig
    content: str  # a hash of the source and settings that can change what a run measures

    @cached_property
    def trials(self) -> list["Trial"]:
        first, trials = self.config.settings.seed, []
        for number in range(self.config.settings.runs):
            seed = None if first is None else first + number
            key = digest(self.content, f"drawn {number}" if seed is None else f"given {seed}")
            trials.append(Trial(self, number, seed, key[:32]))
        return trials


class Trial(NamedTuple):
    point: StudyPoint
    number: int  # from 0, among the point's seeds
    seed: int | None  # None lets the referee draw one
    key: str  # trials with the same key share one run, even across studies


def of(study: Study, overrides: Sequence[str]) -> list[StudyPoint]:
    """Compose every combination of the sweeps, so that a wrong one is refused before any run."""
    grids, count = {}, 0
    for name, (_, own) in study.points.items():
        grids[name] = list(map(sweeps.choices, sweeps.last_of_each([*own, *overrides]).values()))
        if (count := count + math.prod(map(len, grids[name]))) > sweeps.MAX_RUNS:
            raise sweeps.too_many()

    find, points, runs = cache(entries.find), [], 0
    with console.activity("Planning", count, quiet=True) as activity:
        for name, grid in grids.items():
            entry = find(study.points[name][0])
            for chosen in product(*grid):
                swept = [word for word, all_ in zip(chosen, grid, strict=True) if len(all_) > 1]
                tuned = [word for word in swept if key_of(word) in study.tune]
                others = [word for word in swept if word not in tuned]
                if others and study.parts:
                    raise UserError(f"With `combine`, only what `tune` names is swept: {others[0]}")
                whole = " ".join(filter(None, [name, *map(_short, others)])) or entry.name
                points.append(_compose(whole, " ".join(map(_short, tuned)), entry, list(chosen)))
                runs += points[-1].config.settings.runs
                if runs + count - len(points) > sweeps.MAX_RUNS:
                    raise sweeps.too_many()
                activity.update(len(points))
    if len({point.config.settings.output for point in points}) > 1:
        raise UserError("A study has one output=. Give it for all points.")
    for point, value in product(points, study.thresholds):
        if not (metric := point.config.task.metric).allows(value):
            raise UserError(f"thresholds: {value:g} is no {metric.name}, a fraction from 0 to 1.")
    return points


def _short(override: str) -> str:
    return override.lstrip("+").removeprefix("entry.")


def _compose(name: str, tuned: str, entry: Entry, arguments: list[str]) -> StudyPoint:
    try:
        config = planning.compose(entry, overrides := route(arguments, entry))
    except UserError as error:
        raise UserError(f"In the point '{label(name, tuned)}': {error}") from None
    given = sweeps.last_of_each(arguments)  # keys that are not given may vary by device
    defaults = by_device(entry, overrides.task).values()
    left = [[o for o in listed if key_of(o) not in given] for listed in defaults]
    settings, task = config.settings, config.task
    facts = [config.config, left, _changed(settings), overrides.instance, task.rules.target]
    facts += (asset.sha256() for asset in config.assets.values() if isinstance(asset, PathAsset))
    source = entry.name, config.entry.source_hash, entries.hash_files(entry.pins)
    content = digest(*source, json.dumps(facts, sort_keys=True, default=str))
    return StudyPoint(name, tuned, arguments, config, content)


def _changed(settings: Settings) -> dict[str, Any]:
    """Only the settings that were changed are hashed, so a new default invalidates no run."""
    own, usual = settings.model_dump(mode="json"), _usual_settings()
    return {key: own[key] for key in own.keys() - _NOT_CONTENT if own[key] != usual[key]}


@cache
def _usual_settings() -> dict[str, Any]:
    return harness_settings(Overrides()).model_dump(mode="json")
