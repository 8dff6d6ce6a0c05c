"""`profiler=` in a run: record the entry's steps, perhaps inside a program such as nsys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dawnbench.profiling.worker import wrapper
from dawnbench.referee import checkpoints
from dawnbench.referee.plan import Plan, RunConfig
from dawnbench.referee.run import Run, TrainingHook, TrainingOptions
from dawnbench.run.plugins import Plugin
from dawnbench.runtimes import Mount
from dawnbench.runtimes.worker import WorkerError
from dawnbench.system import UserError

WORKER = "dawnbench.profiling.worker"


class Profiling(Plugin):
    def compose(self, config: RunConfig) -> RunConfig:
        settings, name = config.settings, config.entry.name
        if settings.profiler and (settings.checkpoint or not config.entry.trains):
            raise UserError(f"A profile is of training steps, and this run of {name} has none.")
        return config

    def resolve(self, plan: Plan) -> TrainingHook | None:
        return _profiled if plan.settings.profiler else None


def recording_folder(run: Run) -> Path:
    return run.folder / "recording"


@contextmanager
def _profiled(run: Run, options: TrainingOptions) -> Iterator[None]:
    profiler, entry = run.plan.settings.profiler, run.plan.entry
    assert profiler
    mount = Mount("recording", recording_folder(run), writable=True)
    mount.path.mkdir()
    folder = run.inputs.environment.locate(mount)
    options.mounts.append(mount)
    options.packages.append(WORKER)
    options.may_end_early = profiler.stop
    options.decorators[f"{WORKER}.recorder"] = {
        **profiler.model_dump(include={"skip", "steps", "stop"}),
        "folder": folder,
        "wrapper": profiler.name if profiler.command else None,
    }
    if profiler.command:
        (mount.path / profiler.name).mkdir()
        mode = "pytorch" if entry.framework == "pytorch" else "simple"
        words = (word.replace("{mode}", mode) for word in profiler.command)
        command = [word.replace("{folder}", f"{folder}/{profiler.name}") for word in words]
        options.wrapper = ["-m", wrapper.__name__, *command, wrapper.PYTHON]
        options.exit_seconds = run.plan.settings.limits.load_seconds  # it writes a report on exit
    try:
        yield
    except WorkerError as error:
        started = run.training.setup_seconds is not None
        if profiler.command and error.status == wrapper.NOT_INSTALLED and not started:
            raise UserError(
                f"profiler={profiler.name} needs the program `{profiler.command[0]}`, "
                f"which {entry.name} does not have. {profiler.install or ''}"
            ) from None
        raise
    finally:
        checkpoints.reclaim(mount.path)
