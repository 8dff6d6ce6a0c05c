"""Whether a run, a set or a cost is ranked, from the facts that the results record."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from dawnbench import figures, notes
from dawnbench.machine import instances
from dawnbench.referee.audit import judging
from dawnbench.results import OTHER_TARGET, Result, RunSet

if TYPE_CHECKING:
    from dawnbench.tasks import Task

# These are rules, so they are not read from conf/config.yaml, which a user may edit.
MOST_SECONDS = {"setup_seconds": 1800, "load_seconds": 600, "answer_seconds": 600}
BEFORE_THE_AUDIT = "it was made before the audit"


def limits_of(task: "Task") -> dict[str, float]:
    caps = {f"checkpoints.{name}": cap for name, cap in task.rules.checkpoints}
    return {"batch_size": task.rules.batch_size, **caps}


def raised_limits(limits: Mapping[str, float | None], task: "Task") -> list[str]:
    allowed = MOST_SECONDS | limits_of(task)
    return [name for name, most in allowed.items() if (limits.get(name) or 0) > most]


def left_out(task: "Task") -> list[Literal["altered items", "control run"]]:
    """The audit's checks for which a task has no hook."""
    checks: list[Literal["altered items", "control run"]] = []
    if not task.rules.audit.alter:
        checks.append("altered items")
    if not task.rules.audit.thin:
        checks.append("control run")
    return checks


def unranked_because(result: Result, task: "Task", trains: bool) -> list[str]:
    """By the version of the rules under which it was made."""
    conditions, system = result.conditions, result.system
    real = not conditions.smoke
    due_an_audit = result.rules > 1 and real and not (conditions.watched or conditions.profiled)
    rules = {
        "it is a smoke run, on made-up data": conditions.smoke,
        "it ran outside a container": not conditions.isolated,
        "the data is not the official data set": real and not result.task.official_data,
        f"{OTHER_TARGET} {task.rules.target}": result.task.target != task.rules.target,
        "the seed was chosen by the user": not conditions.referee_seed,
        "it was watched, so scoring shared the machine": conditions.watched,
        "it was profiled": conditions.profiled,
        "it scores an earlier run's checkpoints again": conditions.rescored_from is not None,
        "it was resumed": conditions.resumed_from is not None,
        "it was not audited": due_an_audit and not result.audit,
    }
    reasons = [reason for reason, applies in rules.items() if applies]
    raised = dict.fromkeys([*conditions.raised_limits, *raised_limits(conditions.limits, task)])
    reasons += (f"limits.{name} was raised" for name in raised)
    if real and trains:
        reasons += (
            f"the asset {asset.name} is not a published file that the task allows"
            for asset in result.entry.assets
            if not asset.official
        )
    if system.instance and (mismatch := instances.mismatch(system.instance, system.gpus)):
        reasons.append(mismatch)
    return [*reasons, *judging.findings(result.audit)]


def reasons(result: Result) -> list[str]:
    """Why a stored run does not rank today."""
    old = result.rules == 1 and not result.self_reported
    return [*result.unranked_because, *[BEFORE_THE_AUDIT] * old]


def standing(result: Result) -> Literal["provisional", "unranked", "self-reported"]:
    """Of a run by itself: only a set is ranked."""
    if result.self_reported:
        return "self-reported"
    return "provisional" if result.ranked and not reasons(result) else "unranked"


def cost_unranked_because(result: Result) -> str | None:
    why = instances.why_own_price(result.system)
    return why and f"the price is the submitter's own: {why}"


def no_figures_because(planned: RunSet, results: Sequence[Result]) -> str | None:
    """Why a set, of which these runs were made, has no figures."""
    if misfit := figures.misfit(planned, results):
        return misfit
    status, runs = figures.settle(planned, results).status, len(planned.runs)
    if status == "interrupted":
        ended = sum(result.status != "interrupted" for result in results)
        return f"its set is unfinished, after {ended} of {runs} runs"
    if status == "void":
        return f"its set is void, since {figures.misses(results)} of {runs} runs missed"
    return None


def set_unranked_because(settled: RunSet, results: Sequence[Result]) -> list[str]:
    found = [reason for result in results for reason in reasons(result)]
    found += filter(None, [no_figures_because(settled, results)])
    if len(settled.runs) < figures.SMALLEST_SET:
        found.append(f"it has fewer than {figures.SMALLEST_SET} runs")
    if not found and any(map(_lacks_a_check, results)):
        found.append("its audit is incomplete")
    return notes.one_of_each(found)


def judged(planned: RunSet, results: Sequence[Result]) -> RunSet:
    """A set with the status, figures and standing that follow from the runs made so far."""
    settled = figures.settle(planned, results)
    found = set_unranked_because(settled, results)
    return settled.model_copy(update={"ranked": not found, "unranked_because": found})


def _lacks_a_check(result: Result) -> bool:
    if not (audit := result.audit):
        return True
    lacks_control = not (audit.control or "control run" in audit.left_out)
    return bool(result.training) and lacks_control
