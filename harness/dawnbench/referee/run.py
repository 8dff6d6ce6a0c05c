"""A run in progress: its inputs, its folder, and the result that is rewritten there as it goes."""

import json
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dawnbench.config import entries
from dawnbench.referee import rules
from dawnbench.referee.plan import Plan
from dawnbench.results import figures
from dawnbench.results.schema import PREDICTIONS, CurvePoint, Evidence, Result, Training
from dawnbench.results.store import checkpoint_folder
from dawnbench.runtimes import Environment, Mount, scratch
from dawnbench.runtimes.worker import EXIT_SECONDS
from dawnbench.system import UserError, paths
from dawnbench.system.cache import disk_errors
from dawnbench.system.files import write_text
from dawnbench.tasks import Validation
from dawnbench.tasks.assets import CachedAsset
from dawnbench.tasks.datasets import Dataset


@dataclass
class TrainingOptions:
    """How a training process is started. A plug-in's hook may add to these."""

    data: dict[str, Path]  # folders that the entry can open only once the clock has started
    mounts: list[Mount] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    """Packages of the harness that the process can import, beside `dawnbench.entry`."""
    wrapper: list[str] = field(default_factory=list)
    """Python's arguments that come before those which start the entry."""
    decorators: dict[str, Any] = field(default_factory=dict)
    """Modules whose `decorate(train, settings)` wraps the entry's `train`, with the settings."""
    may_end_early: bool = False  # whether `train` may return without a checkpoint
    exit_seconds: float = EXIT_SECONDS


TrainingHook = Callable[["Run", TrainingOptions], AbstractContextManager[None]]


@dataclass(frozen=True)
class Inputs:
    """All that a run reads. run/inputs.py resolves it, so the referee fetches nothing."""

    dataset: Dataset
    made_up: Dataset  # the task's smoke data, on which a process is warmed up
    assets: dict[str, CachedAsset]
    environment: Environment
    training_hooks: list[TrainingHook]
    smoke_pass: "SmokePass | None" = None


@dataclass(frozen=True)
class SmokePass:
    plan: Plan
    inputs: Inputs
    passed: Path  # a file that is created once the pass has succeeded, so that it is not repeated


@dataclass
class Run:
    plan: Plan
    inputs: Inputs
    folder: Path
    result: Result
    logs: Path
    purpose: str | None = None  # what an auxiliary run is for, such as "Smoke pass"
    quiet: bool = False
    other_split: Path | None = None
    """A folder that this run trains on in place of the real training split."""
    control_checkpoint: Path | None = None
    answers: dict[int, list[Any]] = field(default_factory=dict)
    """The predictions of the scored checkpoints that can still matter, by index."""
    evidence: Evidence = field(default_factory=Evidence)
    secret: str = field(default_factory=secrets.token_hex)
    """Seeds the order of the batches, which the entry must not know."""
    log_tail: tuple[str, ...] = ()  # the last lines of the process that failed
    _saving: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def create(cls, plan: Plan, inputs: Inputs, folder: Path, result: Result) -> "Run":
        """Make the run's folder, with the snapshot of the source that it will execute."""
        entry, task, dataset = result.entry, result.task, inputs.dataset
        entry.image_id = inputs.environment.image_id
        entry.base_image = inputs.environment.base_image
        entry.assets = [asset.record for asset in inputs.assets.values()]
        task.data_fingerprint, task.official_data = dataset.fingerprint, dataset.official
        task.prepare_seconds = dataset.prepare_seconds
        result.training = Training() if plan.entry.trains else None
        run = cls(plan, inputs, folder, result, folder / "logs")
        (folder / "checkpoints").mkdir(parents=True)
        run.save()
        entries.write_tree(plan.entry.files, run.source)
        entries.write_tree(plan.entry.pins, folder / "pins")
        return run

    @property
    def validation(self) -> Validation:
        return self.inputs.dataset.validation

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def training(self) -> Training:
        assert self.result.training
        return self.result.training

    @property
    def curve(self) -> list[CurvePoint]:
        return self.training.curve

    @property
    def counting(self) -> int | None:
        """The index of the checkpoint whose time counts, as far as is known."""
        return figures.counting(self.result)

    @property
    def best(self) -> int | None:
        """The index of the checkpoint with the best quality so far."""
        merit = self.plan.task.metric.merit
        return max(self.answers, key=lambda i: merit(self.curve[i].quality or 0), default=None)

    def checkpoint(self, index: int) -> Path:
        return checkpoint_folder(self.folder, index)

    def kept_checkpoint(self, index: int) -> Path:
        if not self.checkpoint(index).exists():
            raise UserError(f"Checkpoint {index + 1} would count now, but was not kept.")
        return self.checkpoint(index)

    def thin_the_split(self) -> int:
        """Make this run train on a hundredth of the items, repeated. Return their number."""
        task, self.other_split = self.plan.task, self.folder / "train"
        thin = task.rules.audit.thin
        assert thin
        with disk_errors("make a split of repeated items"):
            self.other_split.mkdir()
            return thin(task, self.inputs.dataset.train, self.other_split, np.random.default_rng())

    def log_path(self, name: str) -> Path:
        return self.logs / (f"{self.purpose.split()[0].lower()}-{name}" if self.purpose else name)

    def store_predictions(self) -> None:
        """Store the predictions of the counting checkpoint, or else of the last one scored."""
        index = max(self.answers, default=None) if self.counting is None else self.counting
        if index in self.answers:
            ids = self.validation.ids
            self.store(PREDICTIONS, dict(zip(ids, self.answers[index], strict=True)))

    def store(self, name: str, content: Any) -> None:
        write_text(self.folder / name, json.dumps(content))

    def save(self) -> None:
        """Derive the training figures and the standing, and rewrite result.json."""
        result, plan = self.result, self.plan
        with self._saving:
            if result.training:
                for name, value in figures.derived(result).items():
                    setattr(result.training, name, value)
            result.unranked_because = rules.unranked_because(result, plan.task, plan.entry.trains)
            result.ranked = not result.unranked_because
            result.standing = "provisional" if result.ranked else "unranked"
            text = result.model_dump_json(indent=2)
            write_text(self.folder / "result.json", paths.without_home(text) + "\n")


@contextmanager
def auxiliary(purpose: str, plan: Plan, inputs: Inputs, like: Result, logs: Path) -> Iterator[Run]:
    """A run that serves another, such as the smoke pass. Only its logs outlast the block."""
    with scratch.new() as folder:
        run = Run.create(plan, inputs, folder, like.model_copy(deep=True, update={"audit": None}))
        run.purpose, run.logs, run.quiet = purpose, logs, True
        yield run
