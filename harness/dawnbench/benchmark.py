"""`dawnbench run`: say the plan, get what it needs, and referee one run or a set of them."""

import gc
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dawnbench import console, figures, ranking, results, summary
from dawnbench import plan as plans
from dawnbench.data.datasets import Dataset
from dawnbench.errors import UserError
from dawnbench.machine import claims
from dawnbench.plan import Plan
from dawnbench.referee import contract
from dawnbench.referee import run as runs
from dawnbench.referee.audit import control, judging
from dawnbench.results import Control, Member, Result, RunSet
from dawnbench.runtimes import Environment


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    run_set: RunSet | None
    path: Path
    """The result.json of a single run, or the set.json of several."""

    @property
    def exit_status(self) -> int:
        statuses = {result.status for result in self.results}
        if "interrupted" in statuses:
            return 130
        if self.results[0].conditions.smoke:
            return int("failed" in statuses)
        if any(any(judging.findings(result.audit)) for result in self.results):
            return 1
        return int(
            statuses != {"reached"} and not (self.run_set and self.run_set.status == "valid")
        )


def execute(plan: Plan, kept: bool = True) -> Outcome:
    """`kept=False` is for a run whose folder will be removed: only its faults are told."""
    draft = plan.draft()
    home, dataset, environment = _set_out(plan, draft)
    stem = plans.new_id()
    members = _members(plan, stem)
    if len(members) == 1:
        result = _run(plan, environment, home, draft, members[0], None, kept)
        return Outcome([result], None, home / result.run_id / "result.json")

    draft.set_id, draft.set_runs = f"set-{stem}", members
    run_set = RunSet(
        set_id=draft.set_id,
        entry=plan.entry.name,
        task=plan.task.name,
        runs=members,
        status="interrupted",
    )
    path = home / run_set.set_id / "set.json"
    path.parent.mkdir()
    done: list[Result] = []
    with ExitStack() as stack:
        made = None
        if plan.has_control_run(dataset.official):
            made = stack.enter_context(control.made(plan, environment, draft, path.parent / "logs"))
            summary.close_control(made.record)
        results.write(ranking.judged(run_set, done), path)
        for member in members:
            if done and runs.inputs(plan)[0].fingerprint != dataset.fingerprint:
                raise UserError(
                    f"Other data was supplied for {plan.task.name} during the set, which ends it."
                )
            done.append(_run(plan, environment, home, draft, member, made, kept))
            gc.collect()  # a run's objects refer to one another, and hold the copier's 32 MiB
            results.write(run_set := ranking.judged(run_set, done), path)
            if done[-1].status == "interrupted":
                break
            if len(done) < len(members) and figures.misses(done) > 1 and not plan.settings.smoke:
                console.say("Two misses have voided the set. It goes on; Ctrl-C ends it.")
    summary.close_set(run_set, done, path)
    return Outcome(done, run_set, path)


def _run(
    plan: Plan,
    environment: Environment,
    home: Path,
    draft: Result,
    member: Member,
    made: control.Made | None,
    kept: bool,
) -> Result:
    result = draft.model_copy(deep=True, update={"run_id": member.run_id, "started": plans.now()})
    result.entry.seed = member.seed
    run = runs.create(plan, environment, home / member.run_id, result)
    if made:
        made.lend_to(run)
    with noticing_others(run):
        contract.referee(run)
    summary.fault(run)
    if kept:
        summary.close(run)
    return result


def control_run(plan: Plan) -> Control:
    """`dawnbench control`: the control run alone, which leaves only its logs."""
    if plan.settings.smoke or plan.settings.profiler or plan.earlier:
        raise UserError(
            "A control run trains anew on real data. "
            "Leave out smoke=, profiler=, checkpoint= and resume=."
        )
    if not plan.task.rules.audit.thin:
        raise UserError(
            f"The task {plan.task.name} has no control run: see `audit` in docs/tasks.md."
        )
    if not plan.entry.trains:
        raise UserError(f"{plan.entry.name} is inference-only, so it has no control run.")
    draft = plan.draft()
    home, _, environment = _set_out(plan, draft, ranks=False)
    logs = home / f"control-{draft.run_id}"
    with control.made(plan, environment, draft, logs) as made:
        summary.close_control(made.record, logs)
        return made.record


def _set_out(plan: Plan, draft: Result, ranks: bool = True) -> tuple[Path, Dataset, Environment]:
    """Say the plan, and get the entry's folder of results, its data and its environment."""
    home = (plan.settings.output / plan.entry.name).resolve()
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {home}: {error.strerror}. Set output=.") from None
    summary.announce(plan, draft, ranks)
    dataset, _ = runs.inputs(plan)  # before the build: offline, this is what fails, and at once
    return home, dataset, plan.runtime.build(plan.entry, plan.flavour)


def _members(plan: Plan, stem: str) -> list[Member]:
    """A set's runs are numbered. A user's seed counts up over them; otherwise each is drawn."""
    first = plan.earlier.entry.seed if plan.earlier else plan.settings.seed
    return [
        Member(
            run_id=f"{stem}-{n + 1}" if plan.settings.runs > 1 else stem,
            seed=secrets.randbelow(2**31) if first is None else first + n,
        )
        for n in range(plan.settings.runs)
    ]


@contextmanager
def noticing_others(run: runs.Run) -> Iterator[None]:
    """Claim the run's cores and GPUs for the block, and say if another run had them too."""
    with claims.held(claims.of(run.plan.cards)) as neighbours:
        if shared := neighbours.in_words():
            console.say(f"warning: this run shares {shared}, which slows it.", "yellow")
        yield
    if shared := neighbours.in_words():
        run.result.conditions.shared = shared
        run.save()
        console.say(f"warning: this run shared {shared}, so its times may be too long.", "yellow")
