"""`dawnbench verify`: run the checks of claims.py and rescoring.py on stored runs and sets."""

from dataclasses import dataclass, field
from pathlib import Path

from dawnbench.results import figures, ranking, store
from dawnbench.submissions import claims, rescoring, stored
from dawnbench.system import UserError


@dataclass
class Verdict:
    file: str
    problems: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{'FAILED' if self.problems else 'ok':<7}{self.file}"]
        lines += (f"  {problem}" for problem in self.problems)
        lines += (f"  not checked: {what}" for what in self.unchecked)
        return "\n".join(lines)


def verify(folder: Path) -> list[Verdict]:
    rescoring.cached_data.cache_clear()
    return [verify_file(path) for name in stored.RECORDS for path in store.search(folder, name)]


def verify_file(path: Path) -> Verdict:
    """The verdict on one result.json or set.json. A check that raises does not stop the others."""
    try:
        found = stored.read(path)
    except UserError as error:
        return Verdict(str(path), [str(error)])
    run, problems, unchecked = found.runs[0], list[str](), []
    checks = [_set(found) if found.run_set else claims.arithmetic(run.result)]
    if run.result.self_reported and not found.run_set:
        unchecked.append("it is self-reported, so only its arithmetic can be")
    elif not found.run_set:
        checks += (claims.status(run.result), claims.snapshot(run), rescoring.official_data(run))
        checks += (claims.rank(run.result), claims.price(run.result), rescoring.predictions(run))
        checks += (rescoring.inference(run), claims.audit(run.result))
    for check in checks:
        try:
            problems += check
        except (UserError, OSError) as error:
            problems.append(str(error))
        except claims.Unchecked as reason:
            unchecked.append(str(reason))
    return Verdict(str(path), list(dict.fromkeys(problems)), list(dict.fromkeys(unchecked)))


def _set(found: stored.Stored) -> claims.Problems:
    run_set, runs = found.run_set, found.results
    assert run_set
    if misfit := figures.misfit(run_set, runs):
        yield f"runs: {misfit}"
    settled = ranking.judged(run_set, runs)
    if run_set.ranked is not None or any(result.rules > 1 for result in runs):
        yield from claims.expect(run_set, "its runs make it", {"ranked": settled.ranked})
    values = {f"figures.{name}": value for name, value in settled.figures}
    yield from claims.expect(run_set, "its runs give", {"status": settled.status, **values})
