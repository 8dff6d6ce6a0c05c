"""The two kinds of error that end a command, and functions that word their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound="BaseModel")


class UserError(Exception):
    """The user's input or machine is wrong: exit status 2."""


class EntryError(Exception):
    """The entry failed or broke the contract: exit status 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Make the error for a mistyped name. It suggests the nearest known name, or lists all."""
    nearest = _nearest(name, names := sorted(known))
    hint = f"Did you mean '{nearest}'?" if nearest else f"Choose from: {', '.join(names)}."
    return UserError(f"There is no {kind} '{name}'. {hint}")


def validated(model: type[Model], value: object, problem: str, advice: str = "") -> Model:
    """Build a pydantic model, or raise a UserError with the problem and each wrong key."""
    from pydantic import ValidationError

    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise UserError(f"{problem} {explain(error, model)}. {advice}".strip()) from None


@contextmanager
def attempting(action: str, advice: str = "") -> Iterator[None]:
    """Turn an OSError into a UserError such as "Cannot read a.txt: Permission denied."."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot {action}: {error.strerror}. {advice}".strip()) from None


def explain(error: "ValidationError", model: "type[BaseModel] | None" = None) -> str:
    """Put a validation error on one line. Given the model, suggest a fix for a mistyped key."""
    faults = []
    for fault in error.errors()[:10]:
        key, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if model and fault["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in model.model_fields.items()]
            if (last := str(fault["loc"][-1])) not in known and (near := _nearest(last, known)):
                message += f" (did you mean '{near}'?)"
        faults.append(f"{key}: {message}" if key else message)
    return "; ".join(faults)


def _nearest(name: str, known: list[str]) -> str | None:
    return next(iter(get_close_matches(name.lower(), known, n=1)), None)
