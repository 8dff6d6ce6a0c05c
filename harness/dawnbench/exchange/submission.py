"""The JSON file of a DAWNBench submission."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from dawnbench.exchange import table
from dawnbench.results.schema import Amount
from dawnbench.system import UserError
from dawnbench.system.files import read_json


def _day(value: Any) -> date:
    """Accept 2019-07-02 or 2019/7/2. A date that does not start with the year is ambiguous."""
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


class Submission(BaseModel, extra="allow", allow_inf_nan=False):
    """The fields that map to a result's, under DAWNBench's names. `Extras` keeps the others."""

    version: Literal["v1.0"]
    author: Text
    authorEmail: Text
    framework: Text
    codeURL: str | None = None
    model: Text
    hardware: Text
    costPerHour: Figure = None
    timestamp: Annotated[date, BeforeValidator(_day)]
    originalName: str | None = None  # export adds this, so that a re-import gets the same run id


class InferenceSubmission(Submission):
    latency: Figure = None  # milliseconds
    cost: Figure = None  # dollars per item
    top1Accuracy: Figure = None
    top5Accuracy: Figure = None
    f1Score: Figure = None


class Extras(BaseModel):
    """The parts of a submission that only export needs, kept in `self_reported.extra`."""

    name: str | None = None  # the file's name without its extension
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
    """The number of the least indented line that sets a field, or 1 if no line does."""
    key = re.compile(rf'"{re.escape(field)}"\s*:')
    found = ((key.search(text), line) for line, text in enumerate(table.lines(path), 1))
    return min(((match.start(), line) for match, line in found if match), default=(0, 1))[1]
