"""The JSON file of a DAWNBench submission."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
)

from dawnbench.exchange import table
from dawnbench.results.schema import Amount
from dawnbench.system.errors import UserError
from dawnbench.system.files import read_json


def _day(value: Any) -> date:
    """Year first, padded or not. Any other order could be read two ways."""
    found = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([T ].*)?", str(value).strip())
    if not found:
        raise ValueError(f"write {value!r} as YYYY-MM-DD")
    return date(*map(int, found.groups()[:3]))


def _figure(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return None if value == "" else value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be empty")
    return text.strip()


Text = Annotated[str, AfterValidator(_filled)]
Figure = Annotated[Amount | None, BeforeValidator(_figure)]


class Submission(BaseModel):
    """The fields that a result has a place for, in DAWNBench's spelling. Others are kept."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    version: Literal["v1.0"]
    author: Text
    authorEmail: Text
    framework: Text
    codeURL: str | None = None
    model: Text
    hardware: Text
    costPerHour: Figure = None
    timestamp: Annotated[date, BeforeValidator(_day)]
    originalName: str | None = None
    """Added on export: the name of the file that was imported, on which the run id rests."""


class InferenceSubmission(Submission):
    latency: Figure = None
    """In milliseconds."""
    cost: Figure = None
    """In dollars per item."""
    top1Accuracy: Figure = None
    top5Accuracy: Figure = None
    f1Score: Figure = None


class Remainder(BaseModel):
    """What a result has no place for. It is kept in `self_reported.extra`."""

    name: str | None = None
    """The file's, without its extension."""
    fields: dict[str, Any] = {}
    columns: dict[str, list[float]] = {}


S = TypeVar("S", bound=Submission)


def read(model: type[S], path: Path) -> S:
    content = read_json(path)
    if not isinstance(content, dict):
        raise UserError(f"{path}, line 1: a submission is one JSON object.")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        faults = [(str(next(iter(f["loc"]), "")), f["msg"]) for f in error.errors()]
        named = "; ".join(f"line {line_of(path, key)}: {key}: {why}" for key, why in faults)
        raise UserError(f"{path}, {named.replace('Value error, ', '')}.") from None


def line_of(path: Path, field: str) -> int:
    """The least indented line that sets a field, or 1 where it is missing."""
    key = re.compile(rf'"{re.escape(field)}"\s*:')
    found = ((key.search(text), line) for line, text in enumerate(table.lines(path), 1))
    return min(((match.start(), line) for match, line in found if match), default=(0, 1))[1]
