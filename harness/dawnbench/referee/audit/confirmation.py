"""Confirmation: a fresh process answers with the counting checkpoint alone, and that is timed."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

from dawnbench import console
from dawnbench.data import datasets
from dawnbench.errors import EntryError
from dawnbench.referee import run as runs
from dawnbench.referee import scoring, serving, training
from dawnbench.referee.audit import evidence
from dawnbench.referee.run import Run
from dawnbench.referee.serving import Server
from dawnbench.results import Confirmation, WarmedOn

FLOOR_TRIPS = 5
WARM_UP_SECONDS = 3
# A blank checkpoint is made if set-up and the first checkpoint took no more than one of these.
CHEAP_SECONDS, CHEAP_SHARE = 5, 0.05


def confirm(run: Run) -> None:
    """Confirm the checkpoint that counts. If it misses now, the next that counts has its turn."""
    audit = run.result.audit
    if not audit or run.counting is None:
        return
    with _blank(run) as (warmed_on, blank):
        while (index := run.counting) is not None:
            checkpoint = run.kept_checkpoint(index)
            try:
                made = _confirm(run, index, warmed_on, blank or checkpoint)
            except EntryError as error:  # perhaps `load` can only be called once
                console.say(f"{error}. Confirming without a warm-up, whose time then counts.")
                made, run.log_tail = _confirm(run, index, "nothing", None), ()
            audit.confirmations.append(made)
            run.store_predictions()
            run.save()
            if made.quality >= run.plan.target:
                return


@contextmanager
def _blank(run: Run) -> Iterator[tuple[WarmedOn, Path | None]]:
    """A checkpoint of the same config, and so the same shapes, that has not learnt the task."""
    if run.control_checkpoint:
        yield "the control run", run.control_checkpoint
        return
    setup, first = run.training.setup_seconds or 0, run.curve[0].seconds
    whole = setup + (run.training.wall_seconds or 0)
    if setup + first <= max(CHEAP_SECONDS, CHEAP_SHARE * whole):
        plan = run.plan.afresh(min(run.plan.time_limit, 2 * first + 2))
        with runs.aside("Warm-up", plan, run.environment, run.result, run.logs) as blank:
            blank.other_split, enough = datasets.smoke(plan.task).train, threading.Event()
            with suppress(EntryError):  # the real config need not suit made-up data
                training.train(blank, lambda _: enough.set(), enough)
            if blank.curve:
                yield "made-up data", blank.checkpoint(0)
                return
    yield "itself", None


def _confirm(run: Run, index: int, warmed_on: WarmedOn, warm_up: Path | None) -> Confirmation:
    task, validation = run.plan.task, run.dataset.validation
    whole, rest = divmod(len(validation.ids), task.rules.batch_size)
    sizes = [rest] * bool(rest) + [task.rules.batch_size] * whole
    with serving.server(run, "confirmation") as server:
        floor = _floor(run, server, sizes)
        if warm_up:
            server.session.doing = "warming up for the confirmation"
            server.load(warm_up)
            _warm_up(run, server, sizes)
        server.session.doing = f"confirming checkpoint {index + 1}"
        load_seconds = server.load(run.checkpoint(index))
        predictions, seconds = scoring.answer(run, server, index, "Confirming")
    run.evidence.confirmed = evidence.packed(predictions, validation)
    return Confirmation(
        index=index,
        quality=task.quality(predictions, validation.truths),
        warmed_on=warmed_on,
        load_seconds=load_seconds,
        answer_seconds=seconds,
        floor_seconds=floor,
    )


def _made_up(run: Run, server: Server, sizes: list[int]) -> Iterator[Any]:
    """Batches of these sizes, each drawn anew, since an entry's work may depend on the items."""
    items = run.made_up
    return (server.present(items.batch(random.choices(range(len(items.ids)), k=n))) for n in sizes)


def _floor(run: Run, server: Server, sizes: list[int]) -> float:
    """What the empty predictor takes over such batches, and over one message more for `load`."""
    distinct = list({1, *sizes})
    each = {
        size: median(server.round_trip(batch)[1] for _ in range(FLOOR_TRIPS))
        for size, batch in zip(distinct, _made_up(run, server, distinct), strict=True)
    }
    return sum(each[size] for size in (1, *sizes)) / 1e9


def _warm_up(run: Run, server: Server, sizes: list[int]) -> None:
    """Each size at least twice: a GPU loads kernels at the first call, and may tune at the next."""
    least, enough = [*dict.fromkeys(sizes)] * 2, time.monotonic() + WARM_UP_SECONDS
    for count, batch in enumerate(_made_up(run, server, least + sizes), 1):
        server.session.read(server.round_trip(batch)[0])  # a blank model's answers may be NaN
        if count >= len(least) and time.monotonic() > enough:
            return
