"""A study's points and their runs, composed without asking anything of this machine."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

from dawnbench import tasks
from dawnbench.config import entries
from dawnbench.config.composition import harness_settings
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import Overrides, by_device, key_of, route
from dawnbench.config.settings import Settings
from dawnbench.run import planning
from dawnbench.studies import sweeps
from dawnbench.studies.definition import Study
from dawnbench.system import console
from dawnbench.system.errors import UserError
from dawnbench.system.files import digest

# These decide how many runs there are and where they go, not what one of them measures.
_NOT_CONTENT = {"runs", "seed", "output", "smoke_first"}


@dataclass(frozen=True)
class Point:
    """One config of one entry. Points of one name differ only in what is tuned."""

    name: str
    tuned: str
    entry: Entry
    overrides: list[str]
    settings: Settings
    task: tasks.Task
    content: str
    """A hash of all that is known, before a run, to bear on what it measures."""

    @property
    def label(self) -> str:
        return label(self.name, self.tuned)

    @property
    def target(self) -> float:
        return self.task.rules.target if self.settings.target is None else self.settings.target

    @cached_property
    def trials(self) -> list["Trial"]:
        return [Trial(self, index) for index in range(self.settings.runs)]


@dataclass(frozen=True)
class Trial:
    """A run that a study wants: a point with one of its seeds."""

    point: Point
    index: int

    @property
    def seed(self) -> int | None:
        first = self.point.settings.seed
        return None if first is None else first + self.index

    @property
    def key(self) -> str:
        seed = f"drawn {self.index}" if self.seed is None else f"given {self.seed}"
        return digest(self.point.content, seed)[:32]

    @property
    def overrides(self) -> list[str]:
        seed = [] if self.seed is None else [f"seed={self.seed}"]
        return [*self.point.overrides, "runs=1", *seed]

    @property
    def label(self) -> str:
        return f"{self.point.label}, seed {self.index + 1} of {self.point.settings.runs}"


def label(name: str, tuned: str) -> str:
    return f"{name} ({tuned})" if tuned else name


def of(study: Study, overrides: Sequence[str]) -> list[Point]:
    """Each combination of each point's sweeps. A wrong one is refused before any has run."""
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
                runs += points[-1].settings.runs
                if runs + count - len(points) > sweeps.MAX_RUNS:
                    raise sweeps.too_many()
                activity.update(len(points))
    if len({point.settings.output for point in points}) > 1:
        raise UserError("A study has one output=. Give it for all points.")
    return points


def _short(override: str) -> str:
    return override.lstrip("+").removeprefix("entry.")


def _compose(name: str, tuned: str, entry: Entry, arguments: list[str]) -> Point:
    try:
        config = planning.compose(entry, overrides := route(arguments, entry))
    except UserError as error:
        raise UserError(f"In the point '{label(name, tuned)}': {error}") from None
    given = sweeps.last_of_each(arguments)  # a device's defaults hold for the other keys
    left = [[o for o in d if key_of(o) not in given] for d in by_device(entry).values()]
    settings, task = config.settings, config.task
    facts = [config.config, left, _changed(settings), overrides.instance, task.rules.target]
    source = entry.name, config.entry.source_hash, entries.hash_files(entry.pins)
    content = digest(*source, json.dumps(facts, sort_keys=True, default=str))
    return Point(name, tuned, entry, arguments, settings, task, content)


def _changed(settings: Settings) -> dict[str, Any]:
    """Without the defaults, so that a setting that a later version adds repeats no run."""
    own, usual = (s.model_dump(mode="json") for s in (settings, _usual_settings()))
    return {key: own[key] for key in own.keys() - _NOT_CONTENT if own[key] != usual[key]}


@cache
def _usual_settings() -> Settings:
    return harness_settings(Overrides())
