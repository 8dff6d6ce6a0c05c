"""Reading a study's YAML file, and choosing between its full and its small setting."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from dawnbench.config import entries, groups
from dawnbench.config.yaml_files import read_yaml
from dawnbench.results.schema import Quality
from dawnbench.studies import sweeps
from dawnbench.system import UserError, paths, unknown, validated

MAX_THRESHOLDS = 20


def _words(value: Any) -> Any:
    """A string is split as a shell would split it. A list is taken as it is."""
    return shlex.split(value) if isinstance(value, str) else value


Arguments = Annotated[list[str], BeforeValidator(_words)]


class _Setting(BaseModel, extra="forbid", frozen=True):
    overrides: Arguments = []
    points: dict[str, Arguments] = {}
    combine: dict[str, Annotated[list[str], Field(min_length=2)]] = {}
    thresholds: Annotated[list[Quality], Field(max_length=MAX_THRESHOLDS)] = []


class _File(_Setting, frozen=True):
    """docs/studies.md says what each key means."""

    schema_: Literal["1"] = Field("1", alias="schema")
    title: str = ""
    entry: str
    tune: Arguments = []
    small: _Setting | None = None


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    points: dict[str, tuple[str, list[str]]]  # name -> (entry, overrides that may hold sweeps)
    parts: dict[str, list[str]] = field(default_factory=dict)  # the file's `combine`
    tune: Sequence[str] = ()
    thresholds: Sequence[float] = ()
    hint: str | None = None
    levelling: Sequence[str] = ()  # command-line overrides of keys in which the points differ


def of_sweep(entry: str) -> Study:
    name = entries.locate(entry).name
    return Study(f"{name}-sweep", f"A sweep of {name}", {"": (entry, [])})


def find(name_or_file: str, small: bool, overrides: Sequence[str]) -> Study:
    """With smoke=true, a study uses one seed, and its small setting if it has one."""
    path = _locate(name_or_file)
    file = _read(path)
    if small and not file.small:
        raise UserError(f"{path} has no `small` setting. Leave out --small.")
    smoke = sweeps.last_of_each(overrides).get("smoke", "").lower() == "smoke=true"
    setting, name, hint = file, path.stem, None
    if file.small and (small or smoke):
        setting = file.model_copy(update=file.small.model_dump(exclude_unset=True))
        name += "" if smoke else "-small"
    elif file.small:
        hint = "This is the full setting. --small (make: SMALL=1) takes the one for a CPU."
    common = [*setting.overrides, *["runs=1"] * smoke]

    own = _with_combinations(setting, path)
    points = {point: _split(words, file.entry, common, path) for point, words in own.items()}
    given = {key for _, words in points.values() for key in sweeps.last_of_each(words)}
    if stray := [key for key in file.tune if key not in given]:
        raise UserError(f"{path}: `tune` names '{stray[0]}', but no override gives it values.")
    alike = [
        override
        for key, override in sweeps.last_of_each(overrides).items()
        if len({sweeps.last_of_each(words).get(key) for _, words in points.values()}) > 1
    ]
    title = file.title or path.stem
    return Study(name, title, points, setting.combine, file.tune, setting.thresholds, hint, alike)


def _with_combinations(setting: _Setting, path: Path) -> dict[str, list[str]]:
    points = dict(setting.points) or {"": []}
    for name, parts in setting.combine.items():
        if name in points:
            raise UserError(f"{path}: '{name}' is in both `points` and `combine`.")
        if absent := [part for part in parts if part not in setting.points]:
            raise UserError(f"{path}, in `combine`: {unknown('point', absent[0], setting.points)}")
        points[name] = [word for part in parts for word in setting.points[part]]
    return points


def _split(words: list[str], entry: str, common: list[str], path: Path) -> tuple[str, list[str]]:
    """A point's first word may name its own entry, such as a folder beside the study's file."""
    if words and "=" not in words[0] and not words[0].startswith("~"):
        entry, *words = words
    if entry not in entries.names() and (path.parent / entry).is_dir():
        entry = str((path.parent / entry).resolve())
    return entry, [*common, *words]


def _locate(name_or_file: str) -> Path:
    if name_or_file in groups.names("study"):
        return paths.CONF / "study" / f"{name_or_file}.yaml"
    if (path := paths.from_user(name_or_file)).is_file():
        return path
    if path.suffix or path.name != name_or_file:
        raise UserError(f"There is no file {name_or_file}.")
    raise unknown("study", name_or_file, groups.names("study"))


def _read(path: Path) -> _File:
    if not (tree := read_yaml(path, verbatim=True)):
        raise UserError(f"{path} must hold lines of `key: value`, such as `entry: digits-mlp`.")
    return validated(_File, tree, f"{path} is not a study:")
