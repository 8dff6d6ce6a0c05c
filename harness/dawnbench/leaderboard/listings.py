"""What stands on the boards, a set or a single run, and with what standing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from dawnbench.leaderboard.collect import Found, Run
from dawnbench.results import figures, notes, ranking
from dawnbench.results.schema import Figures, Result, RunSet

Standing = Literal["ranked", "provisional", "unranked", "self-reported"]


@dataclass(frozen=True)
class Listing:
    run: Run
    """Of a set, the run with the median time, which lends it its description and its curve."""
    figures: Figures
    standing: Standing
    reasons: tuple[str, ...] = ()
    """Why it is unranked."""
    caveats: tuple[str, ...] = ()
    """Why its figures cannot be compared with the others at all."""
    members: tuple["Listing", ...] = ()

    @property
    def result(self) -> Result:
        return self.run.result

    @property
    def id(self) -> str:
        return (self.members and self.result.set_id) or self.result.run_id

    @property
    def byline(self) -> str:
        """The author or the overrides, which tell apart two rows with the same entry name."""
        report = self.result.self_reported
        return report.author if report else " ".join(self.result.entry.overrides)

    @cached_property
    def notes(self) -> list[str]:
        return notes.of([member.result for member in self.members or [self]])

    @cached_property
    def hardware(self) -> str:
        return self.result.hardware


def of(found: Found) -> list[Listing]:
    targets = usual_targets([run.result for run in found.runs])
    listed: list[Listing] = []
    in_sets: dict[str, list[Listing]] = defaultdict(list)
    for run in found.runs:
        single = _single(run, targets.get(run.result.task.name))
        (in_sets[run.result.set_id] if run.result.set_id else listed).append(single)
    for set_id, members in in_sets.items():
        listed += _together(found.sets.get(set_id), members)
    return listed


def usual_targets(results: Sequence[Result]) -> dict[str, float]:
    """Each task's own target: that of its ranked runs, else the commonest that claims to be."""
    votes = Counter((r.task.name, r.task.target) for r in results if not _changed_target(r))
    ranked = Counter((r.task.name, r.task.target) for r in results if r.ranked)
    return dict(sorted(votes, key=lambda vote: (ranked[vote], votes[vote], vote)))


def _changed_target(result: Result) -> bool:
    return result.task.own_target


def _single(run: Run, usual_target: float | None) -> Listing:
    result = run.result
    caveats = []
    if result.task.target != usual_target or _changed_target(result):
        caveats.append(f"other target: {result.task.target:g}")
    if not (result.task.official_data or result.self_reported):
        caveats.append("unofficial data")
    listing = Listing(run, figures.of_run(result), "provisional", caveats=tuple(caveats))
    if result.self_reported:
        return replace(listing, standing="self-reported")
    if caveats or ranking.standing(result) == "unranked":
        return replace(listing, standing="unranked", reasons=tuple(ranking.reasons(result)))
    return listing


def _together(planned: RunSet | None, members: list[Listing]) -> list[Listing]:
    """One listing for a valid set; otherwise its runs, one by one."""
    if planned is None:
        return _apart(members, "its set.json was not found")
    runs = [member.result for member in members]
    if figures.misfit(planned, runs):
        return _apart(members, "its set's runs do not match its set.json or one another")
    settled = ranking.judged(planned, runs)
    if settled.status == "provisional":
        return members
    if reason := ranking.no_figures_because(planned, runs):
        return _apart(members, reason)
    by_time = sorted(
        members, key=lambda m: (m.figures.train_seconds is None, m.figures.train_seconds)
    )
    ranked = settled.ranked and all(member.standing == "provisional" for member in members)
    whole = Listing(
        by_time[(len(members) - 1) // 2].run,
        settled.figures,
        "ranked" if ranked else "unranked",
        reasons=tuple(settled.unranked_because),
        caveats=tuple(dict.fromkeys(caveat for m in members for caveat in m.caveats)),
        members=tuple(members),
    )
    return [whole]


def _apart(members: Sequence[Listing], reason: str) -> list[Listing]:
    return [replace(m, standing="unranked", reasons=(*m.reasons, reason)) for m in members]
