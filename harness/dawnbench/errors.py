"""The two ways a command can go wrong, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """The user's input or machine is wrong: exit status 2."""


class EntryError(Exception):
    """The entry failed or broke the contract: exit status 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, with the nearest real one or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return UserError(f"There is no {kind} '{name}'. {hint}")


def explain(error: "ValidationError") -> str:
    """A validation error on one line, each fault after the key that has it."""
    faults = [(".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()[:10]]
    return "; ".join(f"{key}: {message}" if key else message for key, message in faults)
