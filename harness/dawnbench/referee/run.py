"""A run in progress: its folder, and the result that is rewritten there as the run goes."""

import json
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dawnbench import earlier, entries, figures, paths, provisions, ranking
from dawnbench.data import assets, datasets
from dawnbench.data.datasets import Dataset
from dawnbench.errors import UserError
from dawnbench.files import filling_cache, write_text
from dawnbench.plan import Plan
from dawnbench.results import PREDICTIONS, Evidence, Point, Result, Training, checkpoint_folder
from dawnbench.runtimes import Environment, scratch
from dawnbench.tasks import Validation


@dataclass
class Run:
    plan: Plan
    environment: Environment
    dataset: Dataset
    assets: dict[str, assets.Held]
    folder: Path
    result: Result
    logs: Path
    purpose: str | None = None
    """Of a run that is made aside and leaves no result, such as "Smoke pass"."""
    quiet: bool = False
    other_split: Path | None = None
    """What it trains on in place of the data's training split."""
    control_checkpoint: Path | None = None
    answers: dict[int, list[Any]] = field(default_factory=dict)
    """The predictions of the scored checkpoints that can still matter, by index."""
    evidence: Evidence = field(default_factory=Evidence)
    secret: str = field(default_factory=secrets.token_hex)
    """Seeds the order of the batches, which the entry must not know."""
    log_tail: tuple[str, ...] = ()
    """The last lines of the process that failed."""
    _saving: threading.Lock = field(default_factory=threading.Lock)

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def recording(self) -> Path:
        """Where a profiled run's traces go."""
        return self.folder / "recording"

    @property
    def training(self) -> Training:
        assert self.result.training
        return self.result.training

    @property
    def curve(self) -> list[Point]:
        return self.training.curve

    @property
    def counting(self) -> int | None:
        """The index of the checkpoint whose time counts, as far as is known."""
        return figures.counting(self.result)

    @property
    def best(self) -> int | None:
        return max(self.answers, key=lambda index: self.curve[index].quality or 0, default=None)

    @cached_property
    def made_up(self) -> Validation:
        """Items to warm up on."""
        return datasets.smoke(self.plan.task).validation

    def checkpoint(self, index: int) -> Path:
        return checkpoint_folder(self.folder, index)

    def kept_checkpoint(self, index: int) -> Path:
        if not self.checkpoint(index).exists():
            raise UserError(f"Checkpoint {index + 1} would count now, but was not kept.")
        return self.checkpoint(index)

    def thin_the_split(self) -> int:
        """Have it train on a hundredth of the items, repeated, and give their number."""
        task, self.other_split = self.plan.task, self.folder / "train"
        thin = task.rules.audit.thin
        assert thin
        with filling_cache("make a split of repeated items"):
            self.other_split.mkdir()
            return thin(task, self.dataset.train, self.other_split, np.random.default_rng())

    def log_path(self, name: str) -> Path:
        return self.logs / (f"{self.purpose.split()[0].lower()}-{name}" if self.purpose else name)

    def store_predictions(self) -> None:
        """Those of the counting checkpoint, or else of the last scored."""
        index = max(self.answers, default=None) if self.counting is None else self.counting
        if index in self.answers:
            ids = self.dataset.validation.ids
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
            result.unranked_because = ranking.unranked_because(result, plan.task, plan.entry.trains)
            result.ranked = not result.unranked_because
            result.standing = "provisional" if result.ranked else "unranked"
            text = result.model_dump_json(indent=2)
            write_text(self.folder / "result.json", paths.without_home(text) + "\n")


def inputs(plan: Plan) -> tuple[Dataset, dict[str, assets.Held]]:
    """The data and the assets, downloaded and prepared if need be."""
    smoke = plan.settings.smoke
    dataset = datasets.smoke(plan.task) if smoke else datasets.obtain(plan.task)
    return dataset, {key: provisions.obtain(plan, asset) for key, asset in plan.assets.items()}


def create(plan: Plan, environment: Environment, folder: Path, result: Result) -> Run:
    """Make the run's folder, with the snapshot of the source that it will execute."""
    dataset, held = inputs(plan)
    earlier.check(plan, dataset.fingerprint)
    result.entry.image_id, result.entry.base_image = environment.image_id, environment.base_image
    result.entry.assets = [asset.record for asset in held.values()]
    result.task.data_fingerprint, result.task.official_data = dataset.fingerprint, dataset.official
    result.task.prepare_seconds = dataset.prepare_seconds
    result.training = Training() if plan.entry.trains else None
    run = Run(plan, environment, dataset, held, folder, result, folder / "logs")
    (folder / "checkpoints").mkdir(parents=True)
    run.save()
    entries.write_tree(plan.entry.files, run.source)
    entries.write_tree(plan.entry.pins, folder / "pins")
    return run


@contextmanager
def aside(
    purpose: str, plan: Plan, environment: Environment, like: Result, logs: Path
) -> Iterator[Run]:
    """A run that is not audited itself, and of which only the logs outlast the block."""
    with scratch.new() as folder:
        run = create(plan, environment, folder, like.model_copy(deep=True, update={"audit": None}))
        run.purpose, run.logs, run.quiet = purpose, logs, True
        yield run


def without_paths(message: str) -> str:
    """An error as it may be published: of each absolute path, only the last part."""
    return re.sub(
        r"(?<![\w:/.])(?:/[^/\s'\"]+){1,}/(?=[^/\s])",
        "",
        paths.without_home(message).replace("~/", "/~/"),
    )
