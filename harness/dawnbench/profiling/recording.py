"""Training an entry until the profiled steps are over, and reading what each rank recorded."""

import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from dawnbench.config.composition import harness_settings
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import route
from dawnbench.config.settings import Profiler
from dawnbench.profiling import advice, traces
from dawnbench.profiling.model import Profile, Rank, StepTime
from dawnbench.profiling.plugin import recording_folder
from dawnbench.profiling.worker import recorder
from dawnbench.referee import training
from dawnbench.referee.plan import Plan
from dawnbench.referee.run import Run
from dawnbench.run import execution, planning, summary
from dawnbench.run.draft import draft_result
from dawnbench.system import EntryError, UserError, console, explain
from dawnbench.system.files import MAX_JSON_BYTES, read_json

Seconds = Annotated[float, Field(gt=0, lt=1e9)]


class Timings(BaseModel):
    taken: int
    traced: int
    first_traced: int
    data_seconds: list[Seconds]
    step_seconds: list[Seconds]
    peak_memory_bytes: Annotated[int, Field(ge=0, lt=2**63)]
    peak_gpu_memory_bytes: Annotated[int, Field(ge=0, lt=2**63)] | None


def _plan(entry: Entry, overrides: list[str]) -> Plan:
    settings = harness_settings(route(["profiler=framework", *overrides], entry))
    if settings.runs > 1 or settings.resume or settings.watch:
        raise UserError("A profile is one new run. Leave out runs=, resume= and watch=.")
    # A smoke run has only a few steps.
    early = ["profiler.skip=1", "profiler.steps=2"] if settings.smoke else []
    forced = ["profiler.stop=true", "smoke_first=false"]
    return planning.make(entry, ["profiler=framework", *early, *overrides, *forced])


def record(entry: Entry, overrides: list[str]) -> tuple[Profile, Path]:
    """Return the profile and its folder. Nothing is scored, so the folder has no result.json."""
    profile, folder = _record(_plan(entry, overrides))
    if untraced := [rank for rank in profile.ranks if not rank.traced_steps]:
        taken = min(rank.first_step - 1 + len(rank.steps) for rank in untraced)
        steps = max(len(untraced[0].steps) // 2, 1)
        if taken >= 2 * steps:
            window = [f"profiler.skip={taken - 2 * steps}", f"profiler.steps={steps}"]
            console.say(f"Training ended before a step was traced. Again, with {' '.join(window)}")
            shutil.rmtree(folder)
            return _record(_plan(entry, [*overrides, *window]))
    return profile, folder


def _record(plan: Plan) -> tuple[Profile, Path]:
    profiler, draft = plan.settings.profiler, draft_result(plan)
    assert profiler
    draft.entry.seed = plan.settings.seed or 0
    home, inputs = execution.prepare(plan, draft)
    run = Run.create(plan, inputs, folder := home / f"profile-{draft.run_id}", draft)
    try:
        with execution.noticing_others(run):
            training.train(run)
    except EntryError:
        summary.log_tail(run)
        raise
    finally:
        (folder / "result.json").unlink()
        shutil.rmtree(folder / "checkpoints")
    ranks = [rank for number in range(plan.ranks) if (rank := _rank(run, number, profiler))]
    for rank in ranks:
        rank.advice = list(advice.advise(rank, run.result.system))
    wrapper_output = f"{recording_folder(run).name}/{profiler.name}" if profiler.command else None
    profile = Profile(
        profiler=profiler.name,
        task=plan.task.name,
        smoke=plan.settings.smoke,
        ranks=ranks,
        wrapper_output=wrapper_output,
        hardware=run.result.hardware,
        shared=run.result.conditions.shared,
        entry=run.result.entry,
        system=run.result.system,
    )
    return profile, folder


def _rank(run: Run, number: int, profiler: Profiler) -> Rank | None:
    if not (path := recorder.timings_file(recording_folder(run), number)).exists():
        raise EntryError("Training was ended before the window was. Raise time_limit.")
    with _untrusted(path):
        timings = Timings.model_validate(read_json(path))
    pairs = zip(timings.data_seconds, timings.step_seconds, strict=False)
    if not (steps := [StepTime(data_ms=1e3 * data, body_ms=1e3 * body) for data, body in pairs]):
        if profiler.command:  # nsys or dlprof has still traced the whole of training
            return None
        if timings.taken:
            raise UserError(
                f"Training took {timings.taken} steps, and the window opens after "
                f"{profiler.skip}. Lower profiler.skip."
            )
        raise EntryError(
            f"{run.plan.entry.name} marks no steps. Write its training loop as "
            "`for batch in run.steps(batches):`."
        )
    trace = recorder.trace_file(recording_folder(run), number)
    whole = [step.data_ms + step.body_ms for step in steps]
    return Rank(
        rank=number,
        first_step=profiler.skip + 1,
        steps=steps,
        mean_step_ms=fmean(whole),
        median_step_ms=median(whole),
        slowest_step_ms=max(whole),
        data_wait_share=sum(step.data_ms for step in steps) / sum(whole),
        peak_memory_bytes=timings.peak_memory_bytes,
        peak_gpu_memory_bytes=timings.peak_gpu_memory_bytes,
        breakdown=traces.break_down(_pieces(trace), fmean(whole)),
        trace=trace.relative_to(run.folder).as_posix(),
        first_traced_step=timings.first_traced,
        traced_steps=timings.traced,
    )


def _pieces(path: Path) -> Iterator[list[traces.Event]]:
    """Read a trace line by line, so that memory does not grow with the number of steps."""
    left, events = MAX_JSON_BYTES, TypeAdapter(list[traces.Event])
    frame = (recorder.TRACE_OPENING.encode(), recorder.TRACE_ENDING.encode())
    with _untrusted(path), gzip.open(path) as file:
        while line := file.readline(left + 1):
            if (left := left - len(line)) < 0:
                raise UserError(
                    f"{path} unpacks to more than {MAX_JSON_BYTES >> 20} MiB. Lower profiler.steps."
                )
            if (piece := line.strip(b",\n")) not in frame:
                yield events.validate_json(b"[%b]" % piece)


@contextmanager
def _untrusted(path: Path) -> Iterator[None]:
    """Turn a fault in a file that the entry's process wrote into an EntryError."""
    if path.is_symlink() or not path.is_file():
        raise EntryError(f"The entry left {path.name}, which is no plain file.")
    try:
        yield
    except (ValidationError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        fault = explain(error) if isinstance(error, ValidationError) else error
        raise EntryError(f"{path} is not what a profiler writes: {fault}.") from None
