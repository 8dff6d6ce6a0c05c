"""What the referee needs to know of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from numpy.typing import NDArray
from pydantic import BaseModel, Field, ImportString, model_validator

from dawnbench.data.downloads import Download
from dawnbench.results.metrics import FRACTION, Direction, Metric
from dawnbench.system import UserError


class CheckpointCaps(BaseModel, extra="forbid", frozen=True):
    count: int = 200
    files: int = 10_000
    gib: float = 4
    total_gib: float = 64


class AuditHooks(BaseModel, extra="forbid", frozen=True):
    """What the audit cannot do without knowing the task. A check without its hook is left out."""

    alter: ImportString[Callable[..., Any]] | None = None
    margin: Annotated[float, Field(ge=0, lt=1)] = 0.002
    """The quality that `alter` may cost an honest model on average."""
    thin: ImportString[Callable[..., int]] | None = None
    ceiling: Annotated[float, Field(gt=0, le=1e12)] | None = None
    """The best that a control run may score."""

    @model_validator(mode="after")
    def _control_is_whole(self) -> "AuditHooks":
        if (self.thin is None) != (self.ceiling is None):
            raise ValueError("a control run needs both `thin` and `ceiling`")
        return self


class Rules(BaseModel, extra="forbid", frozen=True):
    """A task's YAML file. docs/tasks.md says what each key means."""

    implementation: str
    metric: str
    direction: Direction = "higher"
    unit: str = FRACTION
    target: float
    time_limit: Annotated[float, Field(gt=0)]
    batch_size: Annotated[int, Field(gt=0)]
    fingerprint: str | None
    downloads: list[Download] = []
    also_from: list[list[str]] = []
    """Other sets of files that hold the same data as the downloads."""
    assets: list[Download] = []
    checkpoints: CheckpointCaps = CheckpointCaps()
    audit: AuditHooks = AuditHooks()

    @model_validator(mode="after")
    def _values_fit_the_unit(self) -> "Rules":
        metric = Metric(self.metric, self.direction, self.unit)
        for key, value in (("target", self.target), ("audit.ceiling", self.audit.ceiling or 0)):
            if not metric.allows(value):
                raise ValueError(f"{key}: {value:g} is no fraction from 0 to 1; name its `unit`")
        return self


@dataclass(frozen=True)
class Validation:
    """The validation split. Only `items` ever leave the host."""

    ids: list[str]
    items: Any
    """One uint8 array of images, or a list of JSON values or of what `Task.presenter` takes."""
    truths: Sequence[Any]
    passages: Sequence[str] | None = None
    """For each item, the passage that it shares with others and that an entry could cache."""

    def batch(self, indices: Sequence[int]) -> Any:
        if isinstance(self.items, list):
            return [self.items[index] for index in indices]
        return self.items[list(indices)]

    def first_of_passage(self, order: Sequence[int]) -> list[bool] | None:
        """For items asked in this order, whether each is the first of its passage."""
        if not self.passages:
            return None
        earliest = {self.passages[index]: index for index in reversed(order)}
        return [earliest[self.passages[index]] == index for index in order]


@dataclass(frozen=True)
class Task(ABC):
    name: str
    rules: Rules
    unpacked_as: ClassVar[str] = ""
    """What `find_unpacked` looks for, in words."""
    reduce: ClassVar[Callable[[Any, NDArray[Any], Sequence[Any]], Sequence[Any]] | None] = None
    """Define `reduce(self, array, truths)` if predictions are arrays, such as masks or logits.

    The entry then sends each batch's array as bytes. `reduce` returns one small JSON value for each
    item, and only those are checked, scored and stored. It raises ValueError as `check` does.
    """

    @property
    def metric(self) -> Metric:
        return Metric(self.rules.metric, self.rules.direction, self.rules.unit)

    @abstractmethod
    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        """Repackage the source files into `out`, with the training split in train/.

        Return a fingerprint of the data's content.
        """

    @abstractmethod
    def generate(self, out: Path) -> str:
        """As `prepare`, with a tiny made-up data set."""

    @abstractmethod
    def validation(self, folder: Path) -> Validation:
        """Read back what `prepare` or `generate` wrote."""

    @abstractmethod
    def sample(self, train: Path, choose: Callable[[int], list[int]]) -> tuple[Any, list[Any]]:
        """Training items, as `presenter` takes them, and their truths.

        `choose` is given the size of the split, and gives the positions that are wanted.
        """

    @abstractmethod
    def check(self, prediction: Any) -> Any:
        """Return one prediction in its plain form, or raise ValueError to say what is wrong."""

    @abstractmethod
    def score(self, predictions: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
        """Scores by name, the task's metric among them. None stands for a missing prediction."""

    def find_unpacked(self, root: Path) -> dict[str, Path]:
        """Sources for `prepare` under `root` that are known by their layout, not their names."""
        return {}

    def presenter(self, config: Mapping[str, Any]) -> Callable[[Any], Any]:
        """Return the function that turns a batch into an entry's input, such as a centre crop.

        Raise UserError if the entry's config asks for something impossible.
        """
        return lambda batch: batch

    def stand_in(self, asset: str, path: Path) -> None:
        """Write a tiny made-up version of an allowed asset."""
        raise UserError(f"The task {self.name} has no stand-in for {asset}. Give it `stand_in`.")

    def scores(self, predictions: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
        """Call `score`, and check that a result can hold what it returns."""
        scores = {name: float(value) for name, value in self.score(predictions, truths).items()}
        if self.rules.metric not in scores or not all(map(self.metric.allows, scores.values())):
            kind = "fractions from 0 to 1" if self.rules.unit == FRACTION else "finite numbers"
            raise UserError(
                f"The task {self.name} scored {scores}. Its `score` must give {kind}, "
                f"with '{self.rules.metric}' among them."
            )
        return scores

    def quality(self, predictions: Sequence[Any], truths: Sequence[Any]) -> float:
        return self.scores(predictions, truths)[self.rules.metric]

    def align(self, given: Any, validation: Validation, path: Path) -> list[Any]:
        """A predictions file's content in the order of the validation split."""
        if isinstance(given, list) and len(given) == len(validation.ids):
            given = dict(zip(validation.ids, given, strict=True))
        if not isinstance(given, dict):
            raise UserError(
                f"{path} must map item ids to predictions, "
                f"or list all {len(validation.ids):,} predictions in order."
            )
        if given.keys().isdisjoint(validation.ids):
            raise UserError(f"{path} has no id of the validation split of {self.name}.")
        aligned = []
        for item in validation.ids:
            try:
                aligned.append(self.check(given[item]) if item in given else None)
            except ValueError as error:
                raise UserError(f"{path}: {given[item]!r:.80} for {item} {error}.") from None
        return aligned
