"""Turning stored runs into listings. A listing is one whole set, or one run that stands alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from dawnbench.leaderboard.collect import StoredResults
from dawnbench.results import Figures, Result, RunSet, figures, notes, ranking
from dawnbench.results.metrics import Target

Standing = Literal["ranked", "provisional", "unranked", "self-reported"]


@dataclass(frozen=True)
class Listing:
    """For a set, `result` and `path` are those of its run with the median time."""

    result: Result
    path: str
    figures: Figures
    standing: Standing
    reasons: tuple[str, ...]  # why it is unranked
    caveats: tuple[str, ...]  # why it cannot be compared at all, such as "unofficial data"
    members: tuple["Listing", ...] = ()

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


def of(stored: StoredResults) -> list[Listing]:
    targets = _usual_targets([result for result, _ in stored.runs])
    listed: list[Listing] = []
    in_sets: dict[str, list[Listing]] = defaultdict(list)
    for result, path in stored.runs:
        single = _of_run(result, path, targets.get(result.task.name))
        (in_sets[result.set_id] if result.set_id else listed).append(single)
    for set_id, members in in_sets.items():
        listed += _of_set(stored.sets.get(set_id), members)
    return listed


def _usual_targets(results: Sequence[Result]) -> dict[str, Target]:
    """Each task's target: that of its ranked runs, else the commonest, else the hardest."""
    votes = Counter((r.task.name, r.task.goal) for r in results if not r.task.own_target)
    ranked = Counter((r.task.name, r.task.goal) for r in results if r.ranked)
    return dict(sorted(votes, key=lambda v: (ranked[v], votes[v], v[1].metric.merit(v[1].value))))


def _of_run(result: Result, path: str, usual_target: Target | None) -> Listing:
    caveats = []
    if result.task.goal != usual_target or result.task.own_target:
        caveats.append(f"other target: {result.task.target:g}")
    if not (result.task.official_data or result.self_reported):
        caveats.append("unofficial data")
    standing = "unranked" if caveats and not result.self_reported else ranking.standing(result)
    reasons = ranking.reasons(result) if standing == "unranked" else []
    return Listing(result, path, figures.of_run(result), standing, tuple(reasons), tuple(caveats))


def _of_set(planned: RunSet | None, members: list[Listing]) -> list[Listing]:
    """A valid set becomes one listing. The runs of any other set are listed one by one."""
    if planned is None:
        return _unranked(members, "its set.json was not found")
    settled = ranking.judged(planned, runs := [member.result for member in members])
    if not settled.ranked and figures.misfit(planned, runs):
        return _unranked(members, "its set's runs do not match its set.json or one another")
    if settled.status != "valid":
        reason = ranking.no_figures_because(planned, runs)
        return _unranked(members, reason) if reason else members
    by_time = sorted(
        members, key=lambda m: (m.figures.train_seconds is None, m.figures.train_seconds)
    )
    ranked = settled.ranked and all(member.standing == "provisional" for member in members)
    whole = replace(
        by_time[(len(members) - 1) // 2],
        figures=settled.figures,
        standing="ranked" if ranked else "unranked",
        reasons=tuple(settled.unranked_because),
        caveats=tuple(dict.fromkeys(caveat for m in members for caveat in m.caveats)),
        members=tuple(members),
    )
    return [whole]


def _unranked(members: Sequence[Listing], reason: str) -> list[Listing]:
    return [replace(m, standing="unranked", reasons=(*m.reasons, reason)) for m in members]
