"""Making one run of a study, and finding it again once it is finished."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dawnbench import benchmark, console, plan, results
from dawnbench.data import datasets
from dawnbench.entries import Entry
from dawnbench.errors import EntryError, UserError
from dawnbench.files import write_text
from dawnbench.referee.run import without_paths
from dawnbench.results import Result
from dawnbench.studies.points import Trial

FOLDER = "studies"
FINISHED = ("reached", "missed")


@dataclass(frozen=True)
class Attempt:
    """A run's folder, or else why there is none."""

    folder: Path | None = None
    error: str | None = None
    exit_status: int = 0


Attempts = Generator[tuple[Trial, Attempt], None, None]


def marker(trial: Trial) -> Path:
    """A file that names the finished run, from output= on. Every study there shares these."""
    return trial.point.settings.output.resolve() / FOLDER / ".finished" / trial.key


def finished(trial: Trial) -> Attempt | None:
    """The run that was made for this content, if it is still there and had today's data."""
    point = trial.point
    with suppress(OSError, UserError, ValueError):
        folder = point.settings.output / marker(trial).read_text(encoding="utf-8").strip()
        result = results.read(Result, folder / "result.json")
        if point.settings.smoke:
            same_data = True
        elif data := datasets.prepared(point.task):
            same_data = result.task.data_fingerprint == data.fingerprint
        else:
            same_data = result.task.official_data  # as what is to be downloaded will be
        if result.status in FINISHED and same_data:
            return Attempt(folder.resolve())
    return None


def attempt(entry: Entry, overrides: list[str], mark: Path) -> Attempt:
    """Run as `dawnbench run` does. A fault ends this run, not the study."""
    try:
        outcome = benchmark.execute(plan.make(entry, ["audit=false", *overrides]))
    except (UserError, EntryError, OSError) as error:
        console.say(f"error: {error}", "red")
        return Attempt(None, without_paths(str(error)), 1 if isinstance(error, EntryError) else 2)
    folder, status = outcome.path.parent, outcome.results[0].status
    if status not in FINISHED:
        return Attempt(folder, exit_status=outcome.exit_status)
    mark.parent.mkdir(parents=True, exist_ok=True)
    write_text(mark, f"{folder.parent.name}/{folder.name}\n")
    return Attempt(folder)


def one_by_one(trials: Sequence[Trial]) -> Attempts:
    for number, trial in enumerate(trials, 1):
        console.say(f"\nRun {number} of {len(trials)}: {trial.label}", "bold cyan")
        made = attempt(trial.point.entry, trial.overrides, marker(trial))
        yield trial, made
        if made.exit_status == 130:
            raise KeyboardInterrupt
