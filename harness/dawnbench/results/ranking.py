"""Whether a stored run or set is ranked. referee/rules.py has the rules for a single run."""

from collections.abc import Sequence
from typing import Literal

from dawnbench.results import figures, notes
from dawnbench.results.schema import Figures, Result, RunSet

BEFORE_THE_AUDIT = "it was made before the audit"


def reasons(result: Result) -> list[str]:
    old = result.rules == 1 and not result.self_reported
    return [*result.unranked_because, *[BEFORE_THE_AUDIT] * old]


def standing(result: Result) -> Literal["provisional", "unranked", "self-reported"]:
    """A run by itself is at best provisional, because only a set is ranked."""
    if result.self_reported:
        return "self-reported"
    return "provisional" if result.ranked and not reasons(result) else "unranked"


def no_figures_because(planned: RunSet, results: Sequence[Result]) -> str | None:
    """Why a set has no figures, given the runs that were made of it. None if it has them."""
    if misfit := figures.misfit(planned, results):
        return misfit
    status, runs = figures.set_status(planned, results), len(planned.runs)
    if status == "interrupted":
        ended = sum(result.status != "interrupted" for result in results)
        return f"its set is unfinished, after {ended} of {runs} runs"
    if status == "void":
        return f"its set is void, since {figures.misses(results)} of {runs} runs missed"
    return None


def judged(planned: RunSet, results: Sequence[Result]) -> RunSet:
    """A set with the status, figures and standing that follow from the runs made so far."""
    found = [reason for result in results for reason in reasons(result)]
    found += filter(None, [no_figures_because(planned, results)])
    if len(planned.runs) < figures.SMALLEST_SET:
        found.append(f"it has fewer than {figures.SMALLEST_SET} runs")
    if not found and any(map(_lacks_a_check, results)):
        found.append("its audit is incomplete")
    status = figures.set_status(planned, results)
    counted = figures.of_set(results) if status == "valid" else Figures()
    verdict = {"ranked": not found, "unranked_because": notes.one_of_each(found)}
    return planned.model_copy(update={"status": status, "figures": counted, **verdict})


def _lacks_a_check(result: Result) -> bool:
    if not (audit := result.audit):
        return True
    return bool(result.training) and not (audit.control or "control run" in audit.left_out)
