"""Hydra: the harness's settings, an entry's config, and which of them an override is for."""

import re
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from dawnbench import paths, yaml_files
from dawnbench.entries import Entry, write_tree
from dawnbench.errors import UserError, explain, unknown
from dawnbench.yaml_files import read_yaml as read_yaml

# One name of a defaults list. No `..` and no interpolation, so it stays inside the entry.
_DEFAULT = re.compile(r"((override|optional) +)*/?[\w-]+([./][\w-]+)*(@[\w.]*)?")
_VERBATIM = ("output", "checkpoint", "resume", "runtime.python", "price_source")
# Loading these is a third of a composition's time, and only Hydra's own command line reads them.
_UNUSED = ("env", "help", "hydra_help", "hydra_logging", "job_logging", "launcher", "sweeper")
_QUOTING = """Write a list as [a,b], and quote text twice, as in "key='a, b'"."""


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it takes a number")
    return value


def _not_to_come(day: date) -> date:
    if day > date.today():
        raise ValueError("it is in the future; give the day on which you read the price")
    return day


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, Field(ge=0, strict=True)]
UserPath = Annotated[Path, BeforeValidator(str), AfterValidator(Path.expanduser)]


class RuntimeSettings(BaseModel, extra="forbid", frozen=True):
    name: Literal["auto", "docker", "local"]
    flavour: Literal["cpu", "cuda", "cuda12"] | None
    base_image: str | None
    python: UserPath | None


class Limits(BaseModel, extra="forbid", frozen=True):
    setup_seconds: Positive
    load_seconds: Positive
    answer_seconds: Positive
    memory_gib: Positive | None
    processes: Annotated[int, Field(gt=0)]
    log_mib: Positive
    disk_gib: Positive


class Profiler(BaseModel, extra="forbid", frozen=True):
    """conf/profiler/framework.yaml says what each key means."""

    name: Annotated[str, Field(pattern=r"^\w[\w-]*$")]
    skip: Count
    steps: Annotated[Count, Field(ge=1, le=1000)]
    stop: bool
    command: list[str]
    install: str | None


class Settings(BaseModel, extra="forbid", frozen=True):
    """conf/config.yaml, which says what each key means."""

    runtime: RuntimeSettings
    profiler: Profiler | None = None
    device: Literal["auto", "cpu", "cuda"]
    gpus: Count | list[Count] | None
    runs: Annotated[Count, Field(ge=1, le=1000)]
    seed: Annotated[Count, Field(lt=2**31)] | None
    smoke: bool
    smoke_first: bool
    audit: bool
    watch: bool
    debug: bool
    target: Annotated[Number, Field(ge=0, le=1)] | None
    time_limit: Positive | None
    checkpoint: UserPath | None
    resume: UserPath | None
    output: UserPath
    price_per_hour: Positive | None
    price_source: str | None
    price_date: Annotated[date, AfterValidator(_not_to_come)] | None
    limits: Limits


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


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _quoted(override: str) -> str:
    """Paths and links hold characters that mean something in Hydra's grammar."""
    key, _, value = override.partition("=")
    return override if value[:1] in ("'", '"') else "{}='{}'".format(key, value.replace("'", r"\'"))


def _keys(tree: Any, prefix: str = "") -> list[str]:
    if not isinstance(tree, dict):
        return []
    return [k for key in tree for k in (f"{prefix}{key}", *_keys(tree[key], f"{prefix}{key}."))]


def _groups(entry: Entry) -> set[str]:
    return {n.rpartition("/")[0] for n in entry.files if n.endswith(".yaml") and "/" in n}


def defaults() -> dict[str, Any]:
    values = read_yaml(paths.CONF / "config.yaml")
    del values["defaults"]
    return values | {
        "runtime": read_yaml(paths.CONF / "runtime" / "auto.yaml"),
        "profiler": read_yaml(paths.CONF / "profiler" / "framework.yaml"),
    }


def is_for_entry(override: str) -> bool:
    """A stored result may repeat only these: never `runtime=local`, say."""
    return re.split(r"[./@]", _key(override))[0] not in {*defaults(), "task", "instance", "hydra"}


def route(arguments: Sequence[str], entry: Entry, by_device: Sequence[str] = ()) -> Overrides:
    """Sort `key=value` arguments. Of two for one key, the later holds."""
    given = set(map(_key, arguments))
    overrides = Overrides(by_device=[o for o in by_device if _key(o) not in given])
    harness_keys = _keys(defaults())
    for key, argument in {_key(argument): argument for argument in arguments}.items():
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
        elif key.startswith("entry.") or key in _groups(entry):
            if key.removeprefix("entry.") in _groups(entry) and not _DEFAULT.fullmatch(
                value or key
            ):
                raise UserError(f"'{argument}' must name one file of the entry's {key}/ folder.")
            overrides.entry.append(argument)
        else:
            own = _keys(_main_file(entry), "entry.")
            raise unknown("key", key, [*harness_keys, "task", "instance", *_groups(entry), *own])
    return overrides


def settings(overrides: Overrides) -> Settings:
    try:
        return Settings.model_validate(_harness_values(tuple(overrides.harness)))
    except ValidationError as error:
        raise UserError(f"A setting is wrong. {explain(error)}.") from None


@lru_cache
def _harness_values(overrides: tuple[str, ...]) -> dict[str, Any]:
    """A study's points mostly share them."""
    return _resolve(_compose(paths.CONF, overrides, "the harness"), paths.CONF)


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


def entry_config(entry: Entry, overrides: Overrides, smoke: bool) -> dict[str, Any]:
    """What the entry sees as `run.config`: its YAML, then its smoke block, then the overrides."""
    name = f"The config of {entry.folder}"
    with yaml_files.bounded(name):
        values = _resolve(_merged(entry, overrides, smoke), entry.folder)
    yaml_files.check_size(values, name)
    if not isinstance(values.get("task"), str):
        raise UserError(f"{entry.folder / 'config.yaml'} needs a line such as `task: cifar10`.")
    return values


def _merged(entry: Entry, overrides: Overrides, smoke: bool) -> DictConfig:
    files = {name: _checked(entry, name).encode() for name in entry.files if name.endswith(".yaml")}
    usual, users = (
        [re.sub(r"^([+~]*)entry\.", r"\1", override) for override in listed]
        for listed in (overrides.by_device, overrides.entry)
    )
    config = deepcopy(_composed(tuple(files.items()), (*usual, *users), entry.name))
    OmegaConf.set_struct(config, False)
    config.pop("by_device", None)
    try:
        block = config.pop("smoke", None)
        if smoke and block is not None:
            if not isinstance(block, DictConfig):
                raise UserError(f"{entry.folder / 'config.yaml'}: `smoke` must be a block of keys.")
            chosen = {key: OmegaConf.select(config, key) for key in map(_key, users)}
            config = cast(DictConfig, OmegaConf.merge(config, block))
            for key, value in chosen.items():
                if value is not None and key not in _groups(entry):
                    OmegaConf.update(config, key, value)
    except (OmegaConfBaseException, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"Cannot merge the `smoke` block of {entry.name}: {reason}.") from None
    if overrides.task:
        config.task = overrides.task
    return config


@lru_cache(maxsize=8)
def _composed(
    files: tuple[tuple[str, bytes], ...], overrides: tuple[str, ...], name: str
) -> DictConfig:
    """The runs of a set share one."""
    with TemporaryDirectory() as copy:  # so that Hydra reads only what was checked and hashed
        write_tree(dict(files), Path(copy))
        return _compose(Path(copy), overrides, name, prefix="entry.")


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (paths.CONF / group).glob("*.yaml"))


def option(group: str, name: str) -> dict[str, Any]:
    """One file of a group in conf/, as it is written: no override reaches inside."""
    if name not in options(group):
        raise unknown(group, name, options(group))
    return read_yaml(paths.CONF / group / f"{name}.yaml")


def _main_file(entry: Entry) -> dict[str, Any]:
    path = entry.folder / "config.yaml"
    text = yaml_files.clean(entry.files.get(path.name, b""), path, entry.is_snapshot)
    return yaml_files.parse(text, path)


def _checked(entry: Entry, name: str) -> str:
    """A file's text, unless it would make Hydra import a package or read other files."""
    path = entry.folder / name
    text = yaml_files.clean(entry.files[name], path, entry.is_snapshot)
    tree = yaml_files.parse(text, path)
    if re.search(r"@(package\s+)?(_global_\.)?hydra\b", text):
        raise UserError(f"{path}: an entry cannot configure Hydra itself.")
    for node, _ in yaml_files.nodes(tree):
        if isinstance(node, dict) and (
            flags := [k for k in node if k is None or isinstance(k, bool)]
        ):
            raise UserError(f"{path}: YAML reads a key as {flags[0]}. Quote keys such as 'on'.")
    if any(not isinstance(key, str) for key in tree):
        raise UserError(f"{path}: a top-level key must be text. Quote the one that is a number.")
    if any(str(key).partition(".")[0] == "hydra" for key in tree):
        raise UserError(f"{path}: an entry cannot configure Hydra itself. Remove `hydra`.")
    for node, _ in yaml_files.nodes(tree.get("defaults")):
        if isinstance(node, str) and not _DEFAULT.fullmatch(node):
            raise UserError(f"{path}: '{node}' in `defaults` must name a file inside the entry.")
    return text


def _compose(folder: Path, overrides: Sequence[str], owner: str, prefix: str = "") -> DictConfig:
    OmegaConf.clear_resolver("oc.env")
    with warnings.catch_warnings(), initialize_config_dir(str(folder), version_base="1.3"):
        warnings.simplefilter("ignore")
        try:
            return compose("config", [*overrides, *(f"~hydra/{group}" for group in _UNUSED)])
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            if mistyped := re.match(r"Could not override '([^']+)'\.\nTo append", str(error)):
                known = _keys(OmegaConf.to_container(compose("config")), prefix)
                raise unknown("key", prefix + mistyped[1], known) from None
            if isinstance(error, MissingConfigException) and error.options:
                group, _, name = str(error.missing_cfg_file).rpartition("/")
                raise unknown(group or "file", name, error.options) from None
            if isinstance(error, OverrideParseException):
                raise UserError(
                    f"Hydra cannot read '{prefix}{error.override}'. {_QUOTING}"
                ) from None
            if sweep := re.match(r"Ambiguous value for argument '(.*)'", str(error)):
                raise UserError(f"'{prefix}{sweep[1]}' has several values. {_QUOTING}") from None
            reason = re.split(r"\n+(?:Config search path|See https)", str(error))[0]
            raise UserError(f"Cannot compose the config of {owner}: {reason}") from None


def _resolve(config: DictConfig, folder: Path) -> dict[str, Any]:
    try:
        return cast(
            dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        )
    except OmegaConfBaseException as error:
        reason = str(error).partition("\n")[0]
        if "oc.env" in reason:
            reason = "a config cannot read environment variables; pass the value as an override"
        raise UserError(f"In the config of {folder}, '{error.full_key}': {reason}.") from None
