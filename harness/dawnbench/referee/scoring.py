"""The scoring phase: each checkpoint answers the validation items, and the host marks them."""

import queue
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from dawnbench.referee import serving, training
from dawnbench.referee.run import Run
from dawnbench.referee.serving import Server
from dawnbench.runtimes.worker import Stopped
from dawnbench.system import EntryError, console


def score(run: Run) -> None:
    if not (waiting := _waiting(run)):
        return
    try:
        with serving.server(run, "scoring") as server:
            for index in waiting:
                _score(run, server, index)
    except EntryError as error:
        failed = next(index for index in waiting if run.curve[index].quality is None)
        if run.counting is None or run.counting > failed:
            raise
        console.say(f"{error}. The target was met before that, so only the curve ends there.")


def score_while_training(run: Run) -> None:
    """For watch=true: score each checkpoint as it is taken, and stop training at the target."""
    taken: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for index in _waiting(run):
        taken.put(index)
    stop = threading.Event()

    def watch(indices: Iterable[int]) -> None:
        try:
            with suppress(Stopped), serving.server(run, "scoring", stop) as server:
                for index in indices:
                    _score(run, server, index)
                    if run.counting is not None and run.counting <= index:
                        return
        finally:
            stop.set()

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch, iter(taken.get, None))
        try:
            training.train(run, taken.put, stop)
            taken.put(None)
            watcher.result()
        finally:
            stop.set()
            taken.put(None)


def _waiting(run: Run) -> list[int]:
    unscored = (index for index, point in enumerate(run.curve) if point.quality is None)
    return [index for index in unscored if run.checkpoint(index).exists()]


def _score(run: Run, server: Server, index: int) -> None:
    task, validation, point = run.plan.task, run.validation, run.curve[index]
    doing = f"{run.purpose}: scoring" if run.purpose else "Scoring"
    predictions, load_seconds, _ = load_and_answer(server, index, doing)
    run.training.load_seconds = max(run.training.load_seconds or 0, load_seconds)
    point.other_scores = task.scores(predictions, validation.truths)
    point.quality = point.other_scores.pop(task.rules.metric)
    run.answers[index] = predictions
    for earlier in run.answers.keys() - {index, run.best}:
        if not run.plan.target.is_met(run.curve[earlier].quality):
            del run.answers[earlier]
    run.store_predictions()
    run.save()
    if not run.quiet:
        console.say(
            f"  checkpoint {index + 1:<3} epoch {point.epoch:<6.4g} {point.seconds:9.3f} s  "
            f"{task.rules.metric} {point.quality:.4f}"
        )


def load_and_answer(server: Server, index: int, doing: str) -> tuple[list[Any], float, float]:
    """Return a checkpoint's predictions, the seconds to load it, and the seconds to answer.

    One checkpoint always gets the same batches, so rounding does not change its answers.
    """
    run = server.session.run
    validation, size = run.validation, run.plan.task.rules.batch_size
    order = serving.shuffled(len(validation.ids), f"{run.secret} {index}")
    predictions: list[Any] = [None] * len(order)
    load_seconds, nanoseconds, live = 0.0, 0, not run.plan.settings.debug
    with console.activity(f"{doing} checkpoint {index + 1}", len(order), live, quiet=True) as bar:
        for done in range(0, len(order), size):
            bar.update(done)
            batch = order[done : done + size]
            items = server.present(validation.batch(batch))
            if not done:  # only now, so that a thread of `load` gains nothing from the decoding
                server.session.doing = f"loading checkpoint {index + 1}"
                load_seconds = server.load(run.checkpoint(index))
                server.session.doing = f"answering with checkpoint {index + 1}"
            answers, taken = server.ask(items, [validation.truths[i] for i in batch])
            nanoseconds += taken
            for position, prediction in zip(batch, answers, strict=True):
                predictions[position] = prediction
    return predictions, load_seconds, nanoseconds / 1e9
