"""What a profiled run adds to training: a folder to record in, and perhaps a wrapping program."""

from typing import Any

from dawnbench.config import Profiler
from dawnbench.entry import wrapper
from dawnbench.errors import UserError
from dawnbench.referee.run import Run
from dawnbench.runtimes import Mount


class Profiling:
    def __init__(self, run: Run, settings: Profiler) -> None:
        self.settings, self._run = settings, run
        self.mount = Mount("recording", run.recording, writable=True)
        self._folder = run.environment.locate(self.mount)
        (run.recording / (settings.name if settings.command else "")).mkdir(parents=True)

    @property
    def request(self) -> dict[str, Any]:
        """For the recorder in the entry's process."""
        wrapped_in = self.settings.name if self.settings.command else None
        window = self.settings.model_dump(include={"skip", "steps", "stop"})
        return window | {"folder": self._folder, "wrapper": wrapped_in}

    @property
    def launcher(self) -> list[str]:
        """Python's arguments that put the program in front of the entry's command."""
        mode = "pytorch" if self._run.plan.entry.framework == "pytorch" else "simple"
        folder = f"{self._folder}/{self.settings.name}"
        words = [
            w.replace("{mode}", mode).replace("{folder}", folder) for w in self.settings.command
        ]
        return ["-m", wrapper.__name__, *words, wrapper.PYTHON] if words else []

    def check_installed(self, cause: str) -> None:
        """`cause` is how the process ended before it reached the referee."""
        if self.settings.command and cause.endswith(f"status {wrapper.NOT_INSTALLED}"):
            raise UserError(
                f"profiler={self.settings.name} needs the program `{self.settings.command[0]}`, "
                f"which {self._run.plan.entry.name} does not have. {self.settings.install or ''}"
            )
