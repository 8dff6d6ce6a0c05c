"""Expanding Hydra's sweeps, such as `a=1,2` or `b=range(3)`, to one override for each value."""

from collections.abc import Iterable
from itertools import islice

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dawnbench.config.overrides import key_of
from dawnbench.system import UserError

MAX_RUNS = 1000  # also the longest job array that Slurm takes by default


def too_many() -> UserError:
    return UserError(f"A study or sweep may have {MAX_RUNS:,} runs, seeds included. Split it.")


def last_of_each(overrides: Iterable[str]) -> dict[str, str]:
    return {key_of(override): override for override in overrides}


def choices(override: str) -> list[str]:
    """`a=1,2` gives `a=1` and `a=2`. An override that is no sweep is returned alone."""
    key, _, value = override.partition("=")
    if key == "output" or not {",", "("} & set(value):
        return [override]
    if "shuffle(" in value.replace(" ", ""):  # Hydra would expand even a huge range for it
        raise UserError(f"'{override}': a study keeps its order. Leave out shuffle().")
    try:
        parsed = OverridesParser.create().parse_override(override)
    except HydraException:
        return [override]  # it is a path or a URL, or composing the config will refuse it
    if not parsed.is_sweep_override():
        return [override]
    if not (parsed.is_choice_sweep() or parsed.is_range_sweep()) or "glob(" in value:
        raise UserError(f"'{override}' does not list its values. Write a,b,c or range(1,4).")
    try:
        values = list(islice(parsed.sweep_string_iterator(), MAX_RUNS + 1))
    except (HydraException, ValueError) as error:
        raise UserError(f"'{override}' is not a sweep: {error}.") from None
    if not values:
        raise UserError(f"'{override}' has no values.")
    if len(values) > MAX_RUNS:
        raise too_many()
    return [f"{key}={value}" for value in dict.fromkeys(values)]
