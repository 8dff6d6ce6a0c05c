"""The control run: the same entry and config, trained on a hundredth of the items, repeated."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dawnbench.machine import claims
from dawnbench.referee import contract
from dawnbench.referee.audit import evidence
from dawnbench.referee.plan import Plan
from dawnbench.referee.run import Inputs, Run, auxiliary
from dawnbench.results.schema import Control, Result
from dawnbench.system import EntryError, console, paths


@dataclass(frozen=True)
class ControlRun:
    record: Control
    predictions: list[Any] | None = None
    checkpoint: Path | None = None
    """Its last checkpoint that was scored, on which a confirmation warms up."""

    def add_to(self, run: Run) -> None:
        assert run.result.audit
        run.result.audit.control = self.record
        run.evidence.control, run.control_checkpoint = self.predictions, self.checkpoint


@contextmanager
def run(plan: Plan, inputs: Inputs, draft: Result, logs: Path) -> Iterator[ControlRun]:
    """Make the control run. Its checkpoint is deleted at the end of the block."""
    ceiling = plan.task.rules.audit.ceiling
    assert ceiling
    with auxiliary("Control run", plan.from_scratch(plan.time_limit), inputs, draft, logs) as run:
        run.result.entry.seed = seed = secrets.randbelow(2**31)
        run.quiet, distinct = False, run.thin_the_split()
        console.say(f"The control run, on {distinct:,} training items, repeated:")
        record = Control(seed=seed, distinct_items=distinct, ceiling=ceiling)
        try:
            with claims.held(claims.of(plan.gpus)):  # so that other runs notice it
                contract.train_and_score(run)
        except EntryError as error:
            record.error = paths.without_folders(str(error))
        record.wall_seconds = run.training.wall_seconds
        if (best := run.best) is None:
            yield ControlRun(record)
            return
        record.quality = run.curve[best].quality
        predictions = evidence.packed(run.answers[best], run.validation)
        yield ControlRun(record, predictions, run.checkpoint(max(run.answers)))
