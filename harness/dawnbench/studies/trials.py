"""Making the job for a trial, and finding the trial's run once it has finished."""

from contextlib import suppress
from pathlib import Path

from dawnbench.results import Result, store
from dawnbench.run.launchers.base import FINISHED, Attempt, Job
from dawnbench.studies.points import Trial
from dawnbench.studies.record import label
from dawnbench.system import UserError
from dawnbench.tasks import datasets

FOLDER = "studies"


def marker(trial: Trial) -> Path:
    """The file that holds the folder of the trial's finished run, relative to output=."""
    return trial.point.config.settings.output.resolve() / FOLDER / ".finished" / trial.key


def finished(trial: Trial) -> Attempt | None:
    """An earlier run of this trial, if it still exists and used the data that is cached now."""
    config = trial.point.config
    with suppress(OSError, UserError, ValueError):
        folder = config.settings.output / marker(trial).read_text(encoding="utf-8").strip()
        result = store.read(Result, folder / "result.json")
        if config.settings.smoke:
            same_data = True
        elif data := datasets.prepared(config.task):
            same_data = result.task.data_fingerprint == data.fingerprint
        else:
            same_data = result.task.official_data  # a new download will be the official data
        if result.status in FINISHED and same_data:
            return Attempt(folder.resolve())
    return None


def job(trial: Trial) -> Job:
    """A study's runs are not audited, unless its user asks for that."""
    point, settings = trial.point, trial.point.config.settings
    seed = [] if trial.seed is None else [f"seed={trial.seed}"]
    overrides = ["audit=false", *point.overrides, "runs=1", *seed]
    title = f"{label(point.name, point.tuned)}, seed {trial.number + 1} of {settings.runs}"
    return Job(title, point.config.entry, overrides, settings, marker(trial))
