"""In the confirmation, a fresh process loads the counting checkpoint and answers, on a clock."""

import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from dawnbench.entry import wire
from dawnbench.referee import scoring, serving, training
from dawnbench.referee.audit import evidence
from dawnbench.referee.run import Run, auxiliary
from dawnbench.referee.serving import Server
from dawnbench.results.schema import Confirmation, WarmedOn
from dawnbench.system import EntryError, console

FLOOR_TRIPS = 5
# The floor is measured in the entry's process, which could slow it. No round trip counts for more.
FLOOR_MOST_NS, FLOOR_MOST_NS_A_BYTE = 1_000_000, 1
WARM_UP_SECONDS = 3
# A blank checkpoint is cheap if set-up and the first checkpoint took no more than one of these.
CHEAP_SECONDS, CHEAP_SHARE = 5, 0.05
HIDDEN_SHARE = 0.02
"""A warm-up on the checkpoint itself may save at most this share of the checkpoint's time."""


def confirm(run: Run) -> None:
    """Confirm the checkpoint that counts. If it now misses the target, confirm the next one."""
    if not (audit := run.result.audit):
        return
    with ExitStack() as stack:
        blank = cache(lambda: stack.enter_context(_blank(run)))
        while (index := run.counting) is not None:
            run.kept_checkpoint(index)
            try:
                made = _on_itself(run, index) or _confirm(run, index, *blank())[0]
            except EntryError as error:  # perhaps `load` can only be called once
                console.say(f"{error}. Confirming without a warm-up, whose time then counts.")
                made, run.log_tail = _confirm(run, index, "nothing", None)[0], ()
            audit.confirmations.append(made)
            run.store_predictions()
            run.save()
            if run.plan.target.is_met(made.quality):
                return


def _on_itself(run: Run, index: int) -> Confirmation | None:
    """Warm up on the checkpoint itself, if training a blank one would take long.

    This returns None if a blank checkpoint is needed after all, because the warm-up was slow enough
    to have hidden a fit.
    """
    setup, first = run.training.setup_seconds or 0, run.curve[0].seconds
    whole = setup + (run.training.wall_seconds or 0)
    if run.control_checkpoint or setup + first <= max(CHEAP_SECONDS, CHEAP_SHARE * whole):
        return None
    made, saved = _confirm(run, index, "itself", run.checkpoint(index))
    return made if saved <= HIDDEN_SHARE * run.curve[index].seconds else None


@contextmanager
def _blank(run: Run) -> Iterator[tuple[WarmedOn, Path | None]]:
    """Yield a blank checkpoint: one with the real config's shapes that has not learnt the task."""
    if run.control_checkpoint:
        yield "the control run", run.control_checkpoint
        return
    task = run.plan.task
    plan = run.plan.from_scratch(min(run.plan.time_limit, 2 * run.curve[0].seconds + 2))
    splits: list[WarmedOn] = ["made-up data"]
    if task.rules.audit.thin:  # the real config need not suit so few items as are made up
        splits.append("repeated items")
    for split in splits:
        with auxiliary("Warm-up", plan, run.inputs, run.result, run.logs) as blank:
            if split == "made-up data":
                blank.other_split = run.inputs.made_up.train
            else:
                blank.thin_the_split()
            with suppress(EntryError):
                training.train_to_a_checkpoint(blank)
            if blank.curve:
                yield split, blank.checkpoint(0)
                return
    yield "nothing", None


def _confirm(
    run: Run, index: int, warmed_on: WarmedOn, warm_up: Path | None
) -> tuple[Confirmation, float]:
    """Return the confirmation, and how many seconds slower the warm-up was than the same work."""
    task, validation = run.plan.task, run.validation
    whole, rest = divmod(len(validation.ids), task.rules.batch_size)
    sizes = [rest] * bool(rest) + [task.rules.batch_size] * whole
    with serving.server(run, "confirmation") as server:
        floor, began, items = _floor(run, server, sizes), time.monotonic(), 0
        if warm_up:
            server.session.doing = "warming up for the confirmation"
            server.load(warm_up)
            items = _warm_up(run, server, sizes)
        cold = time.monotonic() - began
        answers, load_seconds, seconds = scoring.load_and_answer(server, index, "Confirming")
    run.evidence.confirmed = evidence.packed(answers, validation)
    made = Confirmation(
        index=index,
        quality=task.quality(answers, validation.truths),
        warmed_on=warmed_on,
        load_seconds=load_seconds,
        answer_seconds=seconds,
        floor_seconds=floor,
    )
    return made, cold - load_seconds - seconds * items / len(answers)


def _made_up(run: Run, server: Server, sizes: list[int]) -> Iterator[Any]:
    """Draw a new made-up batch of each size, since an entry's work may depend on the items."""
    items = run.inputs.made_up.validation
    return (server.present(items.batch(random.choices(range(len(items.ids)), k=n))) for n in sizes)


def _floor(run: Run, server: Server, sizes: list[int]) -> float:
    """Time the empty predictor on batches of these sizes, plus one message for `load`."""
    distinct, each = list({1, *sizes}), {}
    for size, batch in zip(distinct, _made_up(run, server, distinct), strict=True):
        most = FLOOR_MOST_NS + FLOOR_MOST_NS_A_BYTE * len(wire.encode_batch(batch))
        each[size] = min(most, median(server.round_trip(batch)[1] for _ in range(FLOOR_TRIPS)))
    return sum(each[size] for size in (1, *sizes)) / 1e9


def _warm_up(run: Run, server: Server, sizes: list[int]) -> int:
    """Answer made-up batches, and give the number of their items.

    Each size comes at least twice: a GPU loads kernels at the first call, and may tune at the next.
    """
    least, enough, items = [*dict.fromkeys(sizes)] * 2, time.monotonic() + WARM_UP_SECONDS, 0
    for count, batch in enumerate(_made_up(run, server, least + sizes), 1):
        server.session.read(server.round_trip(batch)[0])  # a blank model's answers may be NaN
        items += len(batch)
        if count >= len(least) and time.monotonic() > enough:
            break
    return items
