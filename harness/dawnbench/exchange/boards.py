"""DAWNBench's boards: their folders, targets and columns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dawnbench.results.metrics import Metric, Target

Kind = Literal["train", "inference"]
KINDS: tuple[Kind, ...] = ("train", "inference")
TOP1, TOP5 = "top1Accuracy", "top5Accuracy"
LAYOUT = "<CIFAR10|ImageNet|SQuAD>/<train|inference>/NAME.json"


@dataclass(frozen=True)
class DawnBoard:
    folder: str
    goal: Target
    quality: str  # the name of the metric's TSV column and JSON field
    unscored: tuple[str, ...] = ()  # columns that a TSV must have, but that no figure uses
    in_percent: bool = True

    @property
    def columns(self) -> tuple[str, ...]:
        return ("epoch", "hours", *self.unscored, self.quality)


BOARDS = {
    "cifar10": DawnBoard("CIFAR10", Target(Metric("top1"), 0.94), TOP1),
    "imagenet": DawnBoard("ImageNet", Target(Metric("top5"), 0.93), TOP5, unscored=(TOP1,)),
    "squad": DawnBoard("SQuAD", Target(Metric("f1"), 0.75), "f1Score", in_percent=False),
}


def of_file(path: Path) -> tuple[DawnBoard, Kind] | None:
    """The board and kind that a path such as CIFAR10/train/a.json names."""
    folder = path.parent.resolve()
    board = BOARDS.get(folder.parent.name.lower())
    kind = next((kind for kind in KINDS if kind == folder.name.lower()), None)
    return (board, kind) if board and kind else None
