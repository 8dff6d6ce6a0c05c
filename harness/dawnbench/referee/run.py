"""A run in progress: its folder, and the result that is rewritten there as the run goes."""

import json
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dawnbench import earlier, entries, figures, paths, provisions, ranking
from dawnbench.data import assets, datasets
from dawnbench.data.datasets import Dataset
from dawnbench.files import write_text
from dawnbench.plan import Plan
from dawnbench.results import Point, Result, Training, checkpoint_folder
from dawnbench.runtimes import Environment


@dataclass
class Run:
    plan: Plan
    environment: Environment
    dataset: Dataset
    assets: dict[str, assets.Held]
    folder: Path
    result: Result
    rehearsal: "Run | None" = None
    """For a smoke pass, the run that it comes before."""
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
        """The index of the checkpoint that met the target first."""
        return figures.first_at_target(self.curve, self.plan.target)

    def checkpoint(self, index: int) -> Path:
        return checkpoint_folder(self.folder, index)

    def log_path(self, name: str) -> Path:
        if self.rehearsal:
            return self.rehearsal.log_path(f"smoke-{name}")
        return self.folder / "logs" / name

    def store(self, name: str, content: Any) -> None:
        write_text(self.folder / name, json.dumps(content))

    def save(self) -> None:
        """Derive the training figures from the curve, and rewrite result.json."""
        with self._saving:
            if (training := self.result.training) and (index := self.counting) is not None:
                point = training.curve[index]
                training.seconds_to_target, training.energy_joules = (
                    point.seconds,
                    point.energy_joules,
                )
                training.cost_usd = figures.cost(point.seconds, self.result.system.price)
            text = self.result.model_dump_json(indent=2)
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
    result.unranked_because = ranking.unranked_because(result, plan.task, plan.entry.trains)
    result.ranked = not result.unranked_because
    result.training = Training() if plan.entry.trains else None
    run = Run(plan, environment, dataset, held, folder, result)
    (folder / "checkpoints").mkdir(parents=True)
    run.save()
    entries.write_tree(plan.entry.files, run.source)
    entries.write_tree(plan.entry.pins, folder / "pins")
    return run


def without_paths(message: str) -> str:
    """An error as it may be published: of each absolute path, only the last part."""
    return re.sub(
        r"(?<![\w:/.])(?:/[^/\s'\"]+){1,}/(?=[^/\s])",
        "",
        paths.without_home(message).replace("~/", "/~/"),
    )
