"""Executing a plan: announce it, resolve its inputs, and referee one run or a set of runs."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dawnbench.config.overrides import key_of
from dawnbench.machine import claims
from dawnbench.referee import contract, control
from dawnbench.referee.plan import Plan
from dawnbench.referee.run import Inputs, Run
from dawnbench.results import figures, judging, ranking, store
from dawnbench.results.schema import Control, Member, Result, RunSet
from dawnbench.run import planning, summary
from dawnbench.run.draft import draft_result
from dawnbench.run.inputs import checkpoint_search, checkpoints, repaired, resolve
from dawnbench.system import EntryError, UserError, console
from dawnbench.tasks.trained import CheckpointAsset

# The settings that a run passes on to one that it starts for a checkpoint.
INHERITED = ("runtime", "device", "gpus", "output", "limits", "time_limit", "smoke_first", "audit")


class NoCheckpoint(EntryError):
    """The run that was started for its checkpoint gave none."""


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    run_set: RunSet | None
    path: Path  # the result.json of a single run, or the set.json of several

    @property
    def exit_status(self) -> int:
        statuses = {result.status for result in self.results}
        if "interrupted" in statuses:
            return 130
        if self.results[0].conditions.smoke:
            return int("failed" in statuses)
        if any(any(judging.findings(result)) for result in self.results):
            return 1
        is_valid = self.run_set and self.run_set.status == "valid"
        return 0 if is_valid or statuses == {"reached"} else 1


def execute(plan: Plan, kept: bool = True) -> Outcome:
    """With `kept=False` the caller will remove the run's folder, so only errors are printed."""
    draft = draft_result(plan)
    folder, inputs = prepare(plan, draft)
    members = _members(plan, stem := store.new_id())
    if len(members) > 1:
        draft.set_id, draft.set_runs = f"set-{stem}", members
        return _execute_set(plan, inputs, folder, draft)
    result = _referee(_create(plan, inputs, folder, draft, members[0]), kept)
    return Outcome([result], None, folder / result.run_id / "result.json")


def prepare(plan: Plan, draft: Result, has_result: bool = True) -> tuple[Path, Inputs]:
    """Announce the plan, and return the entry's folder of results and the run's inputs."""
    folder = store.output_folder(plan.settings.output / plan.entry.name)
    summary.announce(plan, draft, has_result)
    smoke = planning.smoke_pass(plan) if any(checkpoints(plan)) else None
    for each in filter(None, (plan, smoke)):
        for asset, found in checkpoints(each):
            if not found:
                _train_first(each, asset)
    return folder, resolve(plan)


def _execute_set(plan: Plan, inputs: Inputs, folder: Path, draft: Result) -> Outcome:
    assert draft.set_id
    run_set = RunSet(
        set_id=draft.set_id,
        entry=plan.entry.name,
        task=plan.task.name,
        runs=draft.set_runs,
        status="interrupted",
    )
    path = folder / run_set.set_id / "set.json"
    path.parent.mkdir()
    done: list[Result] = []
    with ExitStack() as stack:
        made = None
        if plan.has_control_run(inputs.dataset.official):
            made = stack.enter_context(control.run(plan, inputs, draft, path.parent / "logs"))
            summary.close_control(made.record, plan.task.metric)
        store.write(ranking.judged(run_set, done), path)
        for member in run_set.runs:
            inputs = repaired(plan, inputs)
            run = _create(plan, inputs, folder, draft, member)
            if made:
                made.add_to(run)
            done.append(_referee(run))
            store.write(run_set := ranking.judged(run_set, done), path)
            if done[-1].status == "interrupted":
                break
            if member != run_set.runs[-1] and figures.misses(done) > 1 and not plan.settings.smoke:
                console.say("Two misses have voided the set. It goes on; Ctrl-C ends it.")
    summary.close_set(run_set, done, path)
    return Outcome(done, run_set, path)


def _create(plan: Plan, inputs: Inputs, folder: Path, draft: Result, member: Member) -> Run:
    result = draft.model_copy(deep=True, update={"run_id": member.run_id, "started": store.now()})
    result.entry.seed = member.seed
    return Run.create(plan, inputs, folder / member.run_id, result)


def _referee(run: Run, kept: bool = True) -> Result:
    with noticing_others(run):
        contract.referee(run)
    if run.result.error:
        summary.log_tail(run)
        console.say(run.result.error, "red")
    if kept:
        summary.close(run)
    return run.result


def control_run(plan: Plan) -> Control:
    """`dawnbench control`: the control run alone, which leaves only its logs."""
    if plan.settings.smoke or plan.settings.profiler or plan.previous:
        raise UserError(
            "A control run trains anew on real data. "
            "Leave out smoke=, profiler=, checkpoint= and resume=."
        )
    if not plan.task.rules.audit.thin:
        raise UserError(f"{plan.task.name} has no control run: see `audit` in docs/tasks.md.")
    if not plan.entry.trains:
        raise UserError(f"{plan.entry.name} is inference-only, so it has no control run.")
    folder, inputs = prepare(plan, draft := draft_result(plan), has_result=False)
    logs = folder / f"control-{draft.run_id}"
    with control.run(plan, inputs, draft, logs) as made:
        summary.close_control(made.record, plan.task.metric, logs)
        return made.record


def _train_first(plan: Plan, asset: CheckpointAsset) -> None:
    """Run the entry whose checkpoint this plan has as an asset."""
    if not (entry := asset.trainer(plan.entry)).trains:
        raise UserError(f"{entry.name} is inference-only, so it has no checkpoint to give.")
    arguments = [o for o in plan.overrides.harness if key_of(o).split(".")[0] in INHERITED]
    target, smoke = plan.target.value, plan.settings.smoke
    arguments += (f"task={plan.task.name}", f"target={target}", f"smoke={smoke}")
    # It leaves the container only if the user said so, or as a reference entry that falls back.
    first = planning.make(entry, arguments, may_fall_back=plan.why_local is not None)
    for inner, found in checkpoints(first):
        if not found:
            raise UserError(f"{entry.name} itself needs a run of {inner.entry}. Make that first.")
    console.say(
        f"{plan.entry.name} needs a checkpoint of {entry.name}, and {plan.settings.output} has "
        "none that will do. Training it now; Ctrl-C stops that."
    )
    outcome = execute(first)
    if outcome.results[0].status == "interrupted":
        raise KeyboardInterrupt
    try:
        checkpoint_search(plan, asset).take(outcome.path.parent)
    except UserError as error:
        raise NoCheckpoint(str(error)) from None


def _members(plan: Plan, stem: str) -> list[Member]:
    """The ids and seeds of the runs. seed=5 gives 5, 6, 7 and so on; otherwise each is drawn."""
    first = plan.previous.entry.seed if plan.previous else plan.settings.seed
    return [
        Member(
            run_id=f"{stem}-{n + 1}" if plan.settings.runs > 1 else stem,
            seed=secrets.randbelow(2**31) if first is None else first + n,
        )
        for n in range(plan.settings.runs)
    ]


@contextmanager
def noticing_others(run: Run) -> Iterator[None]:
    """Claim the run's cores and GPUs for the block, and say if another run had them too."""
    with claims.held(claims.of(run.plan.gpus)) as neighbours:
        if shared := neighbours.in_words():
            console.say(f"warning: this run shares {shared}, which slows it.", "yellow")
        yield
    if shared := neighbours.in_words():
        run.result.conditions.shared = shared
        run.save()
        console.say(f"warning: this run shared {shared}, so its times may be too long.", "yellow")
