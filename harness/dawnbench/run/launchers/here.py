"""The launcher that runs jobs in this process, one after the other."""

from collections.abc import Sequence
from pathlib import Path

from dawnbench.config.settings import Settings
from dawnbench.run.launchers.base import Attempts, Job, Launcher
from dawnbench.system import console


class Here(Launcher):
    def describe(self, settings: Sequence[Settings]) -> str:
        return "here, one after the other"

    def launch(self, jobs: Sequence[Job], logs: Path) -> Attempts:
        for number, job in enumerate(jobs, 1):
            console.say(f"\nRun {number} of {len(jobs)}: {job.label}", "bold cyan")
            yield job, (attempt := job.run())
            if attempt.exit_status == 130:
                raise KeyboardInterrupt
