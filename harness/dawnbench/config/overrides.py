"""Sorting a command line's `key=value` overrides into the harness's and the entry's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from dawnbench.config import yaml_files
from dawnbench.config.entries import Entry
from dawnbench.config.settings import defaults
from dawnbench.system import paths
from dawnbench.system.errors import UserError, explain, unknown

# One name of a defaults list. No `..` and no interpolation, so it stays inside the entry.
GROUP_OPTION = re.compile(r"((override|optional) +)*/?[\w-]+([./][\w-]+)*(@[\w.]*)?")
_VERBATIM = ("output", "checkpoint", "resume", "runtime.python", "price_source")


class _ByDevice(BaseModel, extra="forbid", defer_build=True):
    cpu: list[str] = []
    cuda: list[str] = []


@dataclass
class Overrides:
    """A command line's overrides, sorted by what they are for."""

    harness: list[str] = field(default_factory=list)
    entry: list[str] = field(default_factory=list)
    task: str | None = None
    instance: str | None = None
    by_device: list[str] = field(default_factory=list)
    """The entry's own, for keys that the user left alone. They give way to its smoke block."""


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _quoted(override: str) -> str:
    """Paths and links hold characters that mean something in Hydra's grammar."""
    key, _, value = override.partition("=")
    return override if value[:1] in ("'", '"') else "{}='{}'".format(key, value.replace("'", r"\'"))


def dotted_keys(tree: Any, prefix: str = "") -> list[str]:
    if not isinstance(tree, dict):
        return []
    return [
        k for key in tree for k in (f"{prefix}{key}", *dotted_keys(tree[key], f"{prefix}{key}."))
    ]


def groups_of(entry: Entry) -> set[str]:
    return {n.rpartition("/")[0] for n in entry.files if n.endswith(".yaml") and "/" in n}


def route(arguments: Sequence[str], entry: Entry, by_device: Sequence[str] = ()) -> Overrides:
    """Sort `key=value` arguments. Of two for one key, the later holds."""
    given = set(map(key_of, arguments))
    overrides = Overrides(by_device=[o for o in by_device if key_of(o) not in given])
    harness_keys = dotted_keys(defaults())
    for key, argument in {key_of(argument): argument for argument in arguments}.items():
        value = argument.partition("=")[2]
        if "=" not in argument and not argument.startswith("~"):
            raise UserError(f"'{argument}' is not an override. Write it as key=value.")
        if key in ("task", "instance"):
            setattr(overrides, key, None if value == "null" else value)
        elif key in _VERBATIM and value != "null":
            overrides.harness.append(_quoted(f"{key}={value}"))
        elif re.fullmatch(r"entry\.assets\.[\w-]+\.run", key) and value not in ("", "null"):
            overrides.entry.append(_quoted(argument))
        elif key in harness_keys:
            overrides.harness.append(argument)
        elif re.search(r"(^entry\.[+~]*|@)hydra\b", key):
            raise UserError(f"'{argument}': an entry cannot configure Hydra itself.")
        elif key.startswith("entry.") or key in groups_of(entry):
            if key.removeprefix("entry.") in groups_of(entry) and not GROUP_OPTION.fullmatch(
                value or key
            ):
                raise UserError(f"'{argument}' must name one file of the entry's {key}/ folder.")
            overrides.entry.append(argument)
        else:
            own = dotted_keys(_main_file(entry), "entry.")
            raise unknown("key", key, [*harness_keys, "task", "instance", *groups_of(entry), *own])
    return overrides


def by_device(entry: Entry) -> dict[str, list[str]]:
    """For each device, the overrides that the entry's config puts before the user's."""
    path = entry.folder / "config.yaml"
    block = _main_file(entry).get("by_device") or {}
    try:
        given = _ByDevice.model_validate(block).model_dump()
        for override in (*given["cpu"], *given["cuda"]):
            if not route([override], entry).entry:
                raise UserError(f"'{override}' is a setting of the harness, not of the entry.")
    except ValidationError as error:
        raise UserError(f"{path}: `by_device` is wrong. {explain(error, _ByDevice)}.") from None
    except UserError as error:
        raise UserError(f"{path}, in `by_device`: {error}") from None
    return given


def recorded(overrides: Overrides, entry: Entry, smoke: bool) -> list[str]:
    """The entry's overrides as the one list that a result stores. `restored` undoes it.

    Say that `by_device` has `entry.epochs=9`, and the user types the same. Only the user's
    beats the `smoke` block, so a smoke run stores it twice, which marks it as the user's.
    """
    usual = _of_any_device(entry) if smoke else set()
    return [*overrides.by_device, *(o for o in overrides.entry if o in usual), *overrides.entry]


def restored(stored: Sequence[str], entry: Entry) -> tuple[list[str], list[str]]:
    """Split a result's overrides into those that came from `by_device` and the user's."""
    not_the_entrys = {*defaults(), "task", "instance", "hydra"}
    for override in stored:  # a stranger's result must not set `runtime=local`, say
        if re.split(r"[./@]", key_of(override))[0] in not_the_entrys:
            raise UserError(
                f"The result's entry.overrides holds '{override}', which is not the entry's."
            )
    users, listed = list(map(paths.with_home, stored)), _of_any_device(entry)
    usual = [override for override in dict.fromkeys(users) if override in listed]
    for override in usual:
        users.remove(override)
    return usual, users


def _of_any_device(entry: Entry) -> set[str]:
    return {override for listed in by_device(entry).values() for override in listed}


def _main_file(entry: Entry) -> dict[str, Any]:
    path = entry.folder / "config.yaml"
    text = yaml_files.clean(entry.files.get(path.name, b""), path)
    return yaml_files.parse(text, path)
