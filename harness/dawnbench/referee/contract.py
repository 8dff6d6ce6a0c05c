"""The contract of docs/contract.md: a smoke pass, training, scoring, confirmation, inference."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from dawnbench.referee import checkpoints, inference, preparation, scoring, training
from dawnbench.referee.audit import confirmation
from dawnbench.referee.run import Run, auxiliary
from dawnbench.results import figures, schema, store
from dawnbench.system import EntryError, UserError, console, interrupts, paths
from dawnbench.system.files import DISK_FULL

SCORING_AFTER_CTRL_C_SECONDS = 10
RESULT_BYTES = 2**20


def referee(run: Run) -> None:
    """Take a run to its end, and record in its result how it ended, whatever happens."""
    result = run.result
    try:
        with _room_for_the_result(run):
            result.status = "reached" if _reaches_the_target(run) else "missed"
    except KeyboardInterrupt:
        result.status, result.error = "interrupted", "Interrupted by Ctrl-C or a signal"
    except Exception as error:
        result.status, result.error = "failed", paths.without_folders(str(error))
        if not isinstance(error, EntryError):
            raise
    finally:
        with interrupts.deferred():
            run.save()
            _prune(run)


def _reaches_the_target(run: Run) -> bool:
    if not run.plan.entry.trains:
        inference.measure(run, preparation.obtain(run) if run.plan.entry.prepares else None)
        return bool(run.result.inference and run.result.inference.meets_target)
    train_and_score(run)
    if not run.curve:
        raise UserError("profiler.stop=true ended training before its first checkpoint.")
    confirmation.confirm(run)
    served = len(run.curve) - 1 if run.counting is None else run.counting
    inference.measure(run, run.kept_checkpoint(served))
    return run.counting is not None


@contextmanager
def _room_for_the_result(run: Run) -> Iterator[None]:
    """Reserve some disk space, so that a run which fills the disk can still write its result."""
    try:
        with TemporaryFile(dir=run.folder, buffering=0) as reserve:
            reserve.write(os.urandom(RESULT_BYTES))
            yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise UserError(
            f"The disk of {run.folder} or of {paths.cache()} is full ({error.strerror}). "
            "Free some, or set output= or DAWNBENCH_HOME."
        ) from None


def _prune(run: Run) -> None:
    """Keep the last checkpoint and those that might count if the run is scored again."""
    if not run.result.training:
        return
    tried = (made.index for made in run.result.audit.confirmations) if run.result.audit else ()
    kept = {run.counting, figures.first_at_target(run.curve, run.plan.target), *tried}
    for index, point in enumerate(run.curve[:-1]):
        if not (index in kept or (run.result.error and _may_count(run, point))):
            shutil.rmtree(run.checkpoint(index), ignore_errors=True)


def _may_count(run: Run, point: schema.CurvePoint) -> bool:
    return point.quality is None or run.plan.target.is_met(point.quality)


def train_and_score(run: Run) -> None:
    if run.plan.settings.checkpoint:
        _take_earlier_checkpoints(run, run.plan.settings.checkpoint)
        scoring.score(run)
        return
    if run.plan.settings.resume:
        _take_earlier_checkpoints(run, run.plan.settings.resume)
    else:
        _smoke_pass(run)
    try:
        if run.plan.watched:
            scoring.score_while_training(run)
            return
        training.train(run)
    except (EntryError, UserError):
        _score_what_was_finished(run)
        raise
    except KeyboardInterrupt:
        if not run.purpose:
            console.say("Interrupted. Scoring the finished checkpoints; Ctrl-C again skips that.")
            with interrupts.after(SCORING_AFTER_CTRL_C_SECONDS):
                _score_what_was_finished(run)
        raise
    scoring.score(run)


def _score_what_was_finished(run: Run) -> None:
    """Score what a failed training left. The training's error is still the one reported."""
    tail = run.log_tail
    try:
        with suppress(EntryError, UserError, OSError):
            run.save()
            scoring.score(run)
    finally:
        run.log_tail = tail


def _smoke_pass(run: Run) -> None:
    """Train on made-up data until the first checkpoint and load that, to find errors early."""
    if not (due := run.inputs.smoke_pass) or due.passed.exists():
        return
    with auxiliary("Smoke pass", due.plan, due.inputs, run.result, run.logs) as smoke:
        try:
            try:
                training.train_to_a_checkpoint(smoke)
            except EntryError as error:
                if smoke.training.setup_seconds is None:
                    raise
                # Perhaps only the made-up data does not suit it: the real training will tell.
                console.say(f"{error}. That was only the smoke pass, but `load` is untried.")
            scoring.score(smoke)
        except EntryError as error:
            run.log_tail = smoke.log_tail
            raise EntryError(f"{error} (in the smoke pass; smoke_first=false skips it)") from None
    if smoke.curve:
        due.passed.touch()


def _take_earlier_checkpoints(run: Run, folder: Path) -> None:
    """Copy an earlier run's curve and checkpoints, which are then scored again.

    `checkpoint=` takes all that were kept; `resume=`, only those that can still matter.
    """
    assert run.plan.previous and run.plan.previous.training
    earlier = run.plan.previous.training
    run.training.setup_seconds = earlier.setup_seconds
    run.training.wall_seconds = earlier.wall_seconds
    copier = checkpoints.Copier(run.plan.task.rules.checkpoints)
    for index, point in enumerate(earlier.curve):
        source = store.checkpoint_folder(folder, index)
        wanted = run.plan.settings.checkpoint or point is earlier.curve[-1]
        if taken := (wanted or _may_count(run, point)) and source.exists():
            copier.copy(source, run.checkpoint(index))
        run.curve.append(point.model_copy(update={"quality": None} if taken else {}))
    run.save()
