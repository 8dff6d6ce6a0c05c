"""What a reader of a run's or a set's figures should know, whether or not it ranks. No I/O."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from dawnbench.results import figures
from dawnbench.results.schema import Control, Result


def of(results: Sequence[Result]) -> list[str]:
    found = [note for result in results for note in _conditions(result)]
    added = [r.training.added_seconds for r in results if r.training]
    if any(added):
        mean = fmean(seconds for seconds in added if seconds is not None)
        each = " a run on average" if len(results) > 1 else ""
        found.insert(0, f"the time includes {mean:.3g} s{each} for loading and answering")
    if len(results) == 1:
        found += _passed_over(results[0])
    return one_of_each(found)


def one_of_each(remarks: Sequence[str]) -> list[str]:
    """Keep only the last of the remarks that differ in nothing but their numbers and plurals."""
    return list({re.sub(r"[\d.,]+|s\b", "", remark): remark for remark in remarks}.values())


def control(made: Control) -> str:
    scored = "no score" if made.quality is None else f"{made.quality:.4f}"
    return f"{scored} from {made.distinct_items:,} items, with a ceiling of {made.ceiling:g}"


def _conditions(result: Result) -> Iterator[str]:
    system = result.system
    if shared := result.conditions.shared:
        yield f"it shared {shared}"
    if changed := result.entry.changed_pins:
        listed = ", ".join(f"{name} {version}" for name, version in changed.items())
        yield f"it has {listed} in place of the base image's"
    if others := system.other_gpu_processes:
        yield f"the GPU was shared, with up to {others} other processes"
    if system.cpu_quota:
        yield f"a cgroup allowed it {system.cpu_quota:g} cores' worth of time"
    if result.audit and (checks := result.audit.left_out):
        yield f"its task's audit has no {' and no '.join(checks)}"


def _passed_over(result: Result) -> Iterator[str]:
    """Why the first checkpoint at the target is not the one that counts."""
    if not (result.audit and result.training):
        return
    first = figures.first_at_target(result.training.curve, goal := result.task.goal)
    if first is None or first == figures.counting(result):
        return
    if refuted := [c for c in result.audit.confirmations if not goal.is_met(c.quality)]:
        yield (
            f"checkpoint {refuted[0].index + 1} scored only {refuted[0].quality:.4f} in a fresh "
            "process, so it does not count: its answers must follow from it alone"
        )
    else:
        yield (
            f"checkpoint {first + 1} met the target, but most of the next did not, so it does "
            "not count: train until the model stays there"
        )
