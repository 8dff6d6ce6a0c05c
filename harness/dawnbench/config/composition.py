"""Composing the harness's settings and an entry's config from YAML and overrides, with Hydra."""

import re
import warnings
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from dawnbench.config import yaml_files
from dawnbench.config.entries import Entry, write_tree
from dawnbench.config.overrides import GROUP_OPTION, Overrides, dotted_keys, groups_of, key_of
from dawnbench.config.settings import Settings
from dawnbench.system import paths
from dawnbench.system.errors import UserError, explain, unknown

# Loading these is a third of a composition's time, and only Hydra's own command line reads them.
_UNUSED = ("env", "help", "hydra_help", "hydra_logging", "job_logging", "launcher", "sweeper")
_QUOTING = """Write a list as [a,b], and quote text twice, as in "key='a, b'"."""


def harness_settings(overrides: Overrides) -> Settings:
    try:
        return Settings.model_validate(_harness_values(tuple(overrides.harness)))
    except ValidationError as error:
        raise UserError(f"A setting is wrong. {explain(error)}.") from None


@lru_cache
def _harness_values(overrides: tuple[str, ...]) -> dict[str, Any]:
    """A study's points mostly share them."""
    return _resolve(_compose(paths.CONF, overrides, "the harness"), paths.CONF)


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
            chosen = {key: OmegaConf.select(config, key) for key in map(key_of, users)}
            config = cast(DictConfig, OmegaConf.merge(config, block))
            for key, value in chosen.items():
                if value is not None and key not in groups_of(entry):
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


def _checked(entry: Entry, name: str) -> str:
    """A file's text, unless it would make Hydra import a package or read other files."""
    path = entry.folder / name
    text = yaml_files.clean(entry.files[name], path)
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
        if isinstance(node, str) and not GROUP_OPTION.fullmatch(node):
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
                known = dotted_keys(OmegaConf.to_container(compose("config")), prefix)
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
