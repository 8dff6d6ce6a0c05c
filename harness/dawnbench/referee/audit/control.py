"""The control run: the same entry and config, trained on a hundredth of the items, repeated."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dawnbench import console
from dawnbench.errors import EntryError
from dawnbench.machine import claims
from dawnbench.plan import Plan
from dawnbench.referee import contract
from dawnbench.referee import run as runs
from dawnbench.referee.audit import evidence
from dawnbench.referee.run import Run
from dawnbench.results import Control, Result
from dawnbench.runtimes import Environment


@dataclass(frozen=True)
class Made:
    record: Control
    predictions: list[Any] | None = None
    """Of its best checkpoint."""
    checkpoint: Path | None = None
    """Its last that was scored."""

    def lend_to(self, run: Run) -> None:
        assert run.result.audit
        run.result.audit.control = self.record
        run.evidence.control, run.control_checkpoint = self.predictions, self.checkpoint


@contextmanager
def made(plan: Plan, environment: Environment, draft: Result, logs: Path) -> Iterator[Made]:
    """Make the run. Its checkpoint lasts as long as the block."""
    ceiling = plan.task.rules.audit.ceiling
    assert ceiling
    with runs.aside("Control run", plan.afresh(plan.time_limit), environment, draft, logs) as run:
        run.result.entry.seed = seed = secrets.randbelow(2**31)
        run.quiet, distinct = False, run.thin_the_split()
        console.say(f"The control run, on {distinct:,} training items, repeated:")
        record = Control(seed=seed, distinct_items=distinct, ceiling=ceiling)
        try:
            with claims.held(claims.of(plan.cards)):  # so that other runs notice it
                contract.train_and_score(run)
        except EntryError as error:
            record.error = runs.without_paths(str(error))
        record.wall_seconds = run.training.wall_seconds
        if (best := run.best) is None:
            yield Made(record)
            return
        record.quality = run.curve[best].quality
        predictions = evidence.packed(run.answers[best], run.dataset.validation)
        yield Made(record, predictions, run.checkpoint(max(run.answers)))
