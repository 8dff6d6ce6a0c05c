"""Finding and reading the result files, each run once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dawnbench.config import entries
from dawnbench.results import store
from dawnbench.results.schema import Result, RunSet
from dawnbench.system import paths
from dawnbench.system.errors import UserError


@dataclass(frozen=True)
class Run:
    result: Result
    path: str
    """Where its result.json is, in a form that is fit to publish."""


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    sets: dict[str, RunSet]
    problems: list[str]


def usual_folders() -> list[Path]:
    """The submitted results, then the user's own."""
    folders = [*(paths.ENTRIES / name / "results" for name in entries.names()), Path("results")]
    return [folder for folder in folders if folder.is_dir()]


def identity(result: Result) -> tuple[str, str, str]:
    return result.task.name, result.entry.name, result.run_id


def collect(folders: Sequence[Path]) -> Found:
    problems: list[str] = []
    runs: dict[tuple[str, str, str], tuple[Path, Run]] = {}
    sets: dict[str, RunSet] = {}
    for given in folders:
        if given.is_file() and given.name not in ("result.json", "set.json"):
            raise UserError(f"{given} is not a folder. Name a folder that holds results.")
        roots = _roots(_beside_a_set(given) or given)
        planned = [run_set for _, run_set in _read(RunSet, given, "set.json", problems)]
        sets = {run_set.set_id: run_set for run_set in planned} | sets
        if _beside_a_set(given) and not planned:
            continue
        for path, result in _read(Result, given, "result.json", problems):
            if result.conditions.smoke:
                continue
            first, kept = runs.get(identity(result), (None, None))
            if kept is None or kept.result.status == "interrupted":
                runs[identity(result)] = path, Run(result, _relative(path, roots))
            elif result.status != "interrupted" and result != kept.result:
                problems.append(f"{path} is the same run as {first}, but differs from it.")
    return Found([run for _, run in runs.values()], sets, list(dict.fromkeys(problems)))


def _beside_a_set(given: Path) -> Path | None:
    path = given if given.is_file() else given / "set.json"
    return path.resolve().parent.parent if path.name == "set.json" and path.is_file() else None


def _read(
    kind: type[store.R], folder: Path, name: str, problems: list[str]
) -> Iterator[tuple[Path, store.R]]:
    for path in store.search(folder, name):
        try:
            yield path, store.read(kind, path)
        except UserError as error:
            problems.append(str(error))


def _roots(folder: Path) -> list[Path]:
    """What a path is given relative to: the project, where `make` runs, if it can be."""
    searched, home = folder.resolve(), Path.home().resolve()
    roots = [paths.PROJECT, Path.cwd(), searched if searched.is_dir() else searched.parent]
    # Seen from above the home folder, a path would spell the user's name.
    return [root for root in roots if root not in home.parents]


def _relative(path: Path, roots: Sequence[Path]) -> str:
    path = path.parent.resolve() / path.name
    root = next((root for root in roots if path.is_relative_to(root)), path.parent.parent)
    return path.relative_to(root).as_posix()
