"""Sorting a command line's `key=value` overrides into the harness's and the entry's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, RootModel

from dawnbench.config import settings, yaml_files
from dawnbench.config.entries import Entry
from dawnbench.system import UserError, paths, unknown, validated

# An item of Hydra's `defaults`. It allows no `..` or interpolation, so it stays inside the entry.
GROUP_OPTION = re.compile(r"((override|optional) +)*/?[\w-]+([./][\w-]+)*(@[\w.]*)?")
_NOT_THE_ENTRYS = (*settings.KEYS, "task", "instance")
_PATHS_AND_URLS = ("output", "checkpoint", "resume", "runtime.python", "price_source")
_OF_ASSETS = re.compile(r"\+*entry\.assets\b")
_VALUE = r"""(\s*'[^']*'|\s*"[^"]*"|[^,}]*)"""
_PATH = re.compile(rf"(?<=\bpath:){_VALUE}|(?<=\.path=).*")


class _ByDevice(BaseModel, extra="forbid", defer_build=True):
    cpu: list[str] = []
    cuda: list[str] = []


class _ByTask(RootModel[dict[str, list[str]]], defer_build=True):
    pass


@dataclass
class Overrides:
    harness: list[str] = field(default_factory=list)
    entry: list[str] = field(default_factory=list)
    task: str | None = None
    instance: str | None = None
    by_device: list[str] = field(default_factory=list)
    """The entry's defaults for this device and task. Overrides and the smoke block beat them."""


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _quoted(override: str) -> str:
    """Quote a path or a URL, whose commas and brackets Hydra would otherwise read as syntax."""
    key, _, value = override.partition("=")
    return override if value[:1] in ("'", '"') else "{}='{}'".format(key, value.replace("'", r"\'"))


def _with_plain_numbers(override: str) -> str:
    """Commas separate the values of a list or a sweep, so `0,001` is caught by its `001`."""
    key, _, value = override.partition("=")
    for word in re.split(r"""'.*?'|".*?"|[][,\s]""", value):
        yaml_files.check_number(word, f"In {override}", quoted=f'"{key}={value!r}"')
    return override


def dotted_keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for key in tree if isinstance(tree, dict) else ():
        yield f"{prefix}{key}"
        yield from dotted_keys(tree[key], f"{prefix}{key}.")


def groups_of(entry: Entry) -> set[str]:
    return {n.rpartition("/")[0] for n in entry.files if n.endswith(".yaml") and "/" in n}


def route(arguments: Sequence[str], entry: Entry, by_device: Sequence[str] = ()) -> Overrides:
    """Sort `key=value` arguments by what they configure. If a key comes twice, the last wins."""
    given = set(map(key_of, arguments))
    overrides = Overrides(by_device=[o for o in by_device if key_of(o) not in given])
    for key, argument in {key_of(argument): argument for argument in arguments}.items():
        value = argument.partition("=")[2]
        if "=" not in argument and not argument.startswith("~"):
            raise UserError(f"'{argument}' is not an override. Write it as key=value.")
        if key in ("task", "instance"):
            setattr(overrides, key, None if value == "null" else value)
        elif key in _PATHS_AND_URLS and value != "null":
            overrides.harness.append(_quoted(f"{key}={value}"))
        elif re.fullmatch(r"entry\.assets\.[\w-]+\.(run|path)", key) and value not in ("", "null"):
            overrides.entry.append(_quoted(argument))
        elif key in settings.KEYS:
            overrides.harness.append(_with_plain_numbers(argument))
        elif re.search(r"(^entry\.[+~]*|@)hydra\b", key):
            raise UserError(f"'{argument}': an entry cannot configure Hydra itself.")
        elif key.removeprefix("entry.") in groups_of(entry):
            if not GROUP_OPTION.fullmatch(value or key):
                raise UserError(f"'{argument}' must name one file of the entry's {key}/ folder.")
            overrides.entry.append(argument)
        elif key.startswith("entry."):
            overrides.entry.append(_with_plain_numbers(argument))
        else:
            own = dotted_keys(_main_file(entry), "entry.")
            raise unknown("key", key, [*_NOT_THE_ENTRYS, *groups_of(entry), *own])
    return overrides


def by_device(entry: Entry, task: str | None = None) -> dict[str, list[str]]:
    """The entry's default overrides for `cpu` and `cuda`, then those that `by_task` has."""
    of_task = _block(entry, "by_task", _ByTask).get(task or str(_main_file(entry).get("task")), [])
    of_devices = _block(entry, "by_device", _ByDevice)
    return {
        device: list({key_of(o): o for o in (*listed, *of_task)}.values())
        for device, listed in of_devices.items()
    }


def _block(entry: Entry, key: str, model: type[BaseModel]) -> dict[str, list[str]]:
    path, block = entry.folder / "config.yaml", _main_file(entry).get(key) or {}
    given = validated(model, block, f"{path}: `{key}` is wrong.").model_dump()
    try:
        for override in chain(*given.values()):
            if not route([override], entry).entry:
                raise UserError(f"'{override}' is a setting of the harness, not of the entry.")
    except UserError as error:
        raise UserError(f"{path}, in `{key}`: {error}") from None
    return given


def asset_paths(overrides: Sequence[str]) -> list[str]:
    """The files that overrides such as `+entry.assets.model={path: a.onnx}` name."""
    of_assets = (override for override in overrides if _OF_ASSETS.match(override))
    return [path[0].strip(" '\"") for override in of_assets for path in _PATH.finditer(override)]


def without_private_paths(overrides: Sequence[str]) -> list[str]:
    """For a result: drop an asset's `run=FOLDER`, and keep only the file's name of its `path`."""
    kept = [o for o in overrides if not re.match(r"\+*entry\.assets\.[\w-]+\.run=(?!null$)", o)]

    def public(override: str) -> str:
        override = re.sub(rf"(?<=[{{,])\s*run\s*:\s*{_VALUE}", "run:null", override)
        return _PATH.sub(lambda path: repr(PurePath(path[0].strip(" '\"")).name), override)

    return [public(override) if _OF_ASSETS.match(override) else override for override in kept]


def recorded(overrides: Overrides, entry: Entry, smoke: bool) -> list[str]:
    """Flatten the entry's overrides into the list that a result stores. `restored` undoes this.

    Say that `by_device` has `entry.epochs=9`, and the user types the same. Only the user's
    beats the `smoke` block, so a smoke run stores it twice, which marks it as the user's.
    """
    usual = _all_defaults(entry) if smoke else set()
    return [*overrides.by_device, *(o for o in overrides.entry if o in usual), *overrides.entry]


def restored(stored: Sequence[str], entry: Entry) -> tuple[list[str], list[str]]:
    """Split a result's overrides into those that came from `by_device` and the user's."""
    for override in stored:  # someone else's result must not set, say, `runtime=local`
        if re.split(r"[./@]", key_of(override))[0] in (*_NOT_THE_ENTRYS, "hydra"):
            raise UserError(f"In the result's entry.overrides, '{override}' is not the entry's.")
    users, listed = list(map(paths.with_home, stored)), _all_defaults(entry)
    usual = [override for override in dict.fromkeys(users) if override in listed]
    for override in usual:
        users.remove(override)
    return usual, users


def _all_defaults(entry: Entry) -> set[str]:
    blocks = _block(entry, "by_device", _ByDevice), _block(entry, "by_task", _ByTask)
    return {override for block in blocks for override in chain(*block.values())}


def _main_file(entry: Entry) -> dict[str, Any]:
    return yaml_files.load(entry.files.get("config.yaml", b""), entry.folder / "config.yaml")[0]
