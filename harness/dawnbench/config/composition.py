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
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf, errors

from dawnbench.config import yaml_files
from dawnbench.config.entries import Entry, write_tree
from dawnbench.config.overrides import GROUP_OPTION, Overrides, dotted_keys, groups_of, key_of
from dawnbench.config.settings import Settings
from dawnbench.system import UserError, paths, unknown, validated

# Only Hydra's own command line needs these groups, and loading them takes a third of the time.
_UNUSED = ("env", "help", "hydra_help", "hydra_logging", "job_logging", "launcher", "sweeper")
_QUOTING = """Write a list as [a,b], and quote text twice, as in "key='a, b'"."""


def harness_settings(overrides: Overrides) -> Settings:
    return validated(Settings, _harness_values(tuple(overrides.harness)), "A setting is wrong.")


@lru_cache
def _harness_values(overrides: tuple[str, ...]) -> dict[str, Any]:
    """Cached, because most points of a study have the same settings."""
    return _resolve(_compose(paths.CONF, overrides, "the harness"), paths.CONF)


def entry_config(entry: Entry, overrides: Overrides, smoke: bool) -> dict[str, Any]:
    """Build `run.config`: the entry's YAML, then its smoke block, then the user's overrides."""
    name = f"The config of {entry.folder}"
    with yaml_files.bounded(name):
        values = _resolve(_merged(entry, overrides, smoke), entry.folder)
    yaml_files.check_size(values, name)
    if not isinstance(values.get("task"), str):
        raise UserError(f"{entry.folder / 'config.yaml'} needs a line such as `task: cifar10`.")
    return values


def _merged(entry: Entry, overrides: Overrides, smoke: bool) -> DictConfig:
    files = {name: _checked(entry, name).encode() for name in entry.files if name.endswith(".yaml")}
    for_device, users = (
        [re.sub(r"^([+~]*)entry\.", r"\1", override) for override in listed]
        for listed in (overrides.by_device, overrides.entry)
    )
    config = deepcopy(_composed(tuple(files.items()), (*for_device, *users), entry.name))
    OmegaConf.set_struct(config, False)
    config.pop("by_device", None)
    config.pop("by_task", None)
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
    except (errors.OmegaConfBaseException, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"Cannot merge the `smoke` block of {entry.name}: {reason}.") from None
    if overrides.task:
        config.task = overrides.task
    return config


@lru_cache(maxsize=8)
def _composed(
    files: tuple[tuple[str, bytes], ...], overrides: tuple[str, ...], name: str
) -> DictConfig:
    """Cached, because the runs of a set have the same config."""
    with TemporaryDirectory() as copy:  # so that Hydra reads only what was checked and hashed
        write_tree(dict(files), Path(copy))
        return _compose(Path(copy), overrides, name, prefix="entry.")


def _checked(entry: Entry, name: str) -> str:
    """Return a YAML file's text. Refuse it if Hydra would import code or leave the entry."""
    path = entry.folder / name
    tree, text = yaml_files.load(entry.files[name], path)
    in_a_key = any(str(key).partition(".")[0] == "hydra" for key in tree)
    if in_a_key or re.search(r"@(package\s+)?(_global_\.)?hydra\b", text):
        raise UserError(f"{path}: an entry cannot configure Hydra itself. Remove `hydra`.")
    for node, depth in yaml_files.nodes(tree):
        for key in node if isinstance(node, dict) else ():
            if isinstance(key, bool | None) or not (depth or isinstance(key, str)):
                raise UserError(f"{path}: YAML reads a key as {key}. Quote keys such as 'on', '1'.")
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
        except (HydraException, errors.OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise _explained(error, overrides, owner, prefix) from None


def _explained(error: Exception, overrides: Sequence[str], owner: str, prefix: str) -> UserError:
    """Reword an error of Hydra's. `prefix` is what the user typed before each key."""
    if isinstance(cause := error.__cause__, errors.ConfigAttributeError | errors.ConfigKeyError):
        known = dotted_keys(OmegaConf.to_container(compose("config")), prefix)
        typed = (key for key in map(key_of, overrides) if key.startswith(f"{cause.full_key}."))
        return unknown("key", f"{prefix}{next(typed, cause.full_key)}", known)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return unknown(group or "file", name, error.options)
    if isinstance(error, OverrideParseException):
        return UserError(f"Hydra cannot read '{prefix}{error.override.lstrip('+~')}'. {_QUOTING}")
    for parsed in OverridesParser.create().parse_overrides(list(overrides)):
        if parsed.is_sweep_override():
            fix = f"Add -m to sweep over them. A number has no commas: 0.5, 1500. {_QUOTING}"
            return UserError(f"'{prefix}{parsed.key_or_group}' has several values. {fix}")
    reason = re.split(r"\n+(?:Config search path|See https)", str(error))[0]
    return UserError(f"Cannot compose the config of {owner}: {reason}")


def _resolve(config: DictConfig, folder: Path) -> dict[str, Any]:
    try:
        values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        return cast(dict[str, Any], values)
    except errors.OmegaConfBaseException as error:
        reason = str(error).partition("\n")[0]
        if isinstance(error, errors.UnsupportedInterpolationType):
            reason += ". A config cannot read environment variables or call code; use an override"
        raise UserError(f"In the config of {folder}, '{error.full_key}': {reason}.") from None
