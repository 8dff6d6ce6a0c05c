"""DAWNBench's boards: their folders, targets and columns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dawnbench.results.metrics import Metric, Target

Kind = Literal["train", "inference"]
KINDS: tuple[Kind, ...] = ("train", "inference")
LAYOUT = "<CIFAR10|ImageNet|SQuAD>/<train|inference>/NAME.json"


@dataclass(frozen=True)
class Board:
    folder: str
    task: str
    metric: str
    target: float
    quality: str
    """The TSV column, and the JSON field, that is held against the target."""
    in_percent: bool
    unscored: tuple[str, ...] = ()
    """Columns that a TSV must have although no figure depends on them."""

    @property
    def goal(self) -> Target:
        return Target(Metric(self.metric), self.target)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("epoch", "hours", *self.unscored, self.quality)


BOARDS = {
    board.task: board
    for board in (
        Board("CIFAR10", "cifar10", "top1", 0.94, "top1Accuracy", True),
        Board("ImageNet", "imagenet", "top5", 0.93, "top5Accuracy", True, ("top1Accuracy",)),
        Board("SQuAD", "squad", "f1", 0.75, "f1Score", False),
    )
}


def of_file(path: Path) -> tuple[Board, Kind] | None:
    """The board that the two folders around a file name."""
    folder = path.parent.resolve()
    board = BOARDS.get(folder.parent.name.lower())
    kind = next((kind for kind in KINDS if kind == folder.name.lower()), None)
    return (board, kind) if board and kind else None
