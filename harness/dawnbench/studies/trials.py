"""The job for one run of a study, and finding that run again once it is finished."""

from contextlib import suppress
from pathlib import Path

from dawnbench.results import store
from dawnbench.results.schema import Result
from dawnbench.run.launchers.base import FINISHED, Attempt, Job
from dawnbench.studies.points import Trial
from dawnbench.system.errors import UserError
from dawnbench.tasks import datasets

FOLDER = "studies"


def marker(trial: Trial) -> Path:
    """A file that names the finished run, from output= on. Every study there shares these."""
    return trial.point.settings.output.resolve() / FOLDER / ".finished" / trial.key


def finished(trial: Trial) -> Attempt | None:
    """The run that was made for this content, if it is still there and had today's data."""
    point = trial.point
    with suppress(OSError, UserError, ValueError):
        folder = point.settings.output / marker(trial).read_text(encoding="utf-8").strip()
        result = store.read(Result, folder / "result.json")
        if point.settings.smoke:
            same_data = True
        elif data := datasets.prepared(point.task):
            same_data = result.task.data_fingerprint == data.fingerprint
        else:
            same_data = result.task.official_data  # as what is to be downloaded will be
        if result.status in FINISHED and same_data:
            return Attempt(folder.resolve())
    return None


def job(trial: Trial) -> Job:
    """A study's runs are not audited, unless its user asks for that."""
    point, overrides = trial.point, ["audit=false", *trial.overrides]
    return Job(trial.label, point.entry, overrides, point.settings, marker(trial))
