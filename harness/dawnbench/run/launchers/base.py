"""The interface of a launcher, and the job that it runs."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dawnbench.config.entries import Entry
from dawnbench.config.settings import Settings
from dawnbench.run import execution, planning
from dawnbench.system import EntryError, UserError, console, paths
from dawnbench.system.files import write_text

FINISHED = ("reached", "missed")


@dataclass(frozen=True)
class Attempt:
    """What became of a job: its run's folder, or else the error that prevented the run."""

    folder: Path | None = None
    error: str | None = None
    exit_status: int = 0


@dataclass(frozen=True)
class Job:
    """One run. It is planned on the machine where it runs."""

    label: str
    entry: Entry
    overrides: list[str]
    settings: Settings
    """The settings that the overrides give, for a launcher that must ask for GPUs."""
    marker: Path
    """A file into which the job writes its run's folder, relative to output=, if it finishes."""

    def run(self) -> Attempt:
        """Run as `dawnbench run` does. An error ends only this job."""
        try:
            outcome = execution.execute(planning.make(self.entry, self.overrides))
        except (UserError, EntryError, OSError) as error:
            console.say(f"error: {error}", "red")
            status = 1 if isinstance(error, EntryError) else 2
            return Attempt(None, paths.without_folders(str(error)), status)
        folder = outcome.path.parent
        if outcome.results[0].status not in FINISHED:
            return Attempt(folder, exit_status=outcome.exit_status)
        self.marker.parent.mkdir(parents=True, exist_ok=True)
        write_text(self.marker, f"{folder.parent.name}/{folder.name}\n")
        return Attempt(folder)


Attempts = Generator[tuple[Job, Attempt], None, None]


class Launcher(ABC):
    @abstractmethod
    def describe(self, settings: Sequence[Settings]) -> str:
        """Where runs with these settings would happen, such as "as Slurm jobs, with no GPU"."""

    @abstractmethod
    def launch(self, jobs: Sequence[Job], logs: Path) -> Attempts:
        """Yield each job as it ends. Closing the generator cancels the jobs that are left."""
