"""`dawnbench run`: say the plan, get what it needs, and referee one run or a set of them."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from dawnbench import console, figures, results, summary
from dawnbench import plan as plans
from dawnbench.errors import UserError
from dawnbench.plan import Plan
from dawnbench.referee import contract
from dawnbench.referee import run as runs
from dawnbench.results import Member, Result, RunSet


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
        return int(
            statuses != {"reached"} and not (self.run_set and self.run_set.status == "valid")
        )


def execute(plan: Plan, kept: bool = True) -> Outcome:
    """`kept=False` is for a run whose folder will be removed: only its faults are told."""
    settings, draft = plan.settings, plan.draft()
    home = (settings.output / plan.entry.name).resolve()
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {home}: {error.strerror}. Set output=.") from None
    summary.announce(plan, draft)
    runs.inputs(plan)  # before the build: offline, this is what fails, and at once
    environment = plan.runtime.build(plan.entry, plan.flavour)

    members = _members(plan)
    run_set = None
    if len(members) > 1:
        set_id = f"set-{plans.new_id()}"
        members = [
            Member(run_id=f"{set_id[4:]}-{n}", seed=m.seed) for n, m in enumerate(members, 1)
        ]
        run_set = RunSet(
            set_id=set_id,
            entry=plan.entry.name,
            task=plan.task.name,
            runs=members,
            status="interrupted",
        )
        (home / set_id).mkdir()
        path = home / set_id / "set.json"
        results.write(run_set, path)
    else:
        path = home / members[0].run_id / "result.json"

    done: list[Result] = []
    for member in members:
        result = draft.model_copy(
            deep=True, update={"run_id": member.run_id, "started": plans.now()}
        )
        result.entry.seed, result.set_id = member.seed, run_set.set_id if run_set else None
        run = runs.create(plan, environment, home / member.run_id, result)
        contract.referee(run)
        summary.fault(run)
        if kept:
            summary.close(run)
        done.append(result)
        if run_set:
            run_set = figures.settle(run_set, done)
            results.write(run_set, path)
        if result.status == "interrupted":
            break
        if len(done) < len(members) and figures.misses(done) > 1 and not settings.smoke:
            console.say("Two misses have voided the set. It goes on; Ctrl-C ends it.")
    if run_set:
        summary.close_set(run_set, done, path)
    return Outcome(done, run_set, path)


def _members(plan: Plan) -> list[Member]:
    """A user's seed counts up over several runs; otherwise each is drawn."""
    first = plan.earlier.entry.seed if plan.earlier else plan.settings.seed
    return [
        Member(run_id=plans.new_id(), seed=secrets.randbelow(2**31) if first is None else first + n)
        for n in range(plan.settings.runs)
    ]
