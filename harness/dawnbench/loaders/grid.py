"""Reading the loader benchmark's settings from conf/loaders.yaml and the command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dawnbench.config import groups
from dawnbench.config.composition import harness_settings
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import route
from dawnbench.config.settings import Settings
from dawnbench.config.yaml_files import read_yaml
from dawnbench.loaders.adapters import Mode
from dawnbench.machine import description
from dawnbench.system import UserError, paths, unknown, validated

LISTS = ("loader", "data", "mode", "batch_size", "workers", "classes")
RUN_KEYS = ("runtime", "device", "gpus", "seed", "smoke", "output", "limits")
FEWEST_SAMPLES = 16


class Grid(BaseModel, extra="forbid", frozen=True):
    """conf/loaders.yaml says what each key means."""

    loader: list[str]
    data: list[str]
    mode: list[Mode]
    batch_size: list[Annotated[int, Field(ge=1, le=65_536)]]
    workers: list[Annotated[int, Field(ge=0, le=1024)]]
    samples: Annotated[int, Field(ge=FEWEST_SAMPLES, le=2_000_000)] | None
    size: Annotated[int, Field(ge=32, le=1024)]
    laps: Annotated[int, Field(ge=1, le=1000)]
    seconds: Annotated[float, Field(ge=0, le=3600)]
    cache: Literal["warm", "cold"]
    classes: list[Annotated[int, Field(ge=0)]] | None
    remote: Annotated[str, Field(pattern=r"^s3://[a-z0-9][a-z0-9.-]+(/[\w.-]+)*/?$")] | None


def read(arguments: Sequence[str], full: bool) -> tuple[Grid, Settings]:
    values = read_yaml(paths.CONF / "loaders.yaml")
    blocks = {name: values.pop(name) for name in ("full", "smoke")}
    given: dict[str, Any] = {}
    others = []
    for argument in arguments:
        key, is_override, value = argument.partition("=")
        if key in values and is_override:
            given[key] = _parse(key, value)
        elif key.split(".")[0] in RUN_KEYS or not is_override:
            others.append(argument)
        else:
            raise unknown("key", key, [*values, *RUN_KEYS])
    settings = harness_settings(route(others, Entry("loaders", Path(), {}, None)))
    values |= blocks["full"] if full else {}
    values |= blocks["smoke"] if settings.smoke else {}
    if full and not given.get("remote"):
        values["mode"].remove("remote")
    values |= given
    values["loader"] = values["loader"] or groups.names("loader")
    values["workers"] = values["workers"] or [len(description.own_cores())]
    grid = validated(Grid, values, "A setting is wrong.")
    if "remote" in grid.mode and not grid.remote:
        raise UserError("mode=remote needs a place to put the data: add remote=s3://BUCKET/FOLDER.")
    return grid, settings


def _parse(key: str, value: str) -> Any:
    if value == "null":
        return None
    if key not in LISTS:
        return value
    if value and Path(value).exists():  # a path may hold commas
        return [value]
    return list(dict.fromkeys(part.strip() for part in value.strip("[]").split(",")))
