"""Finding and reading result files. A run that is stored twice is kept once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dawnbench.config import entries
from dawnbench.results import Result, RunSet, store
from dawnbench.system import UserError, paths


class StoredResults(NamedTuple):
    runs: list[tuple[Result, str]]  # each with a path to its file that is safe to publish
    sets: dict[str, RunSet]
    problems: list[str]


def collect(folders: Sequence[Path]) -> StoredResults:
    """Without folders, it searches the submitted results and then ./results."""
    if not folders:
        submitted = (paths.ENTRIES / name / "results" for name in entries.names())
        folders = [folder for folder in (*submitted, Path("results")) if folder.is_dir()]
    problems: list[str] = []
    runs: dict[tuple[str, str, str], tuple[Result, str, Path]] = {}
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
            key = result.task.name, result.entry.name, result.run_id
            kept, _, first = runs.get(key, (None, None, None))
            if kept is None or kept.status == "interrupted":
                runs[key] = result, _relative(path, roots), path
            elif result.status != "interrupted" and result != kept:
                problems.append(f"{path} is the same run as {first}, but differs from it.")
    return StoredResults([run[:2] for run in runs.values()], sets, list(dict.fromkeys(problems)))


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
    """The folders that a published path may be relative to. `make` runs in the first."""
    searched, home = folder.resolve(), Path.home().resolve()
    roots = [paths.PROJECT, Path.cwd(), searched if searched.is_dir() else searched.parent]
    # A path that starts above the home folder would reveal the user's name.
    return [root for root in roots if root not in home.parents]


def _relative(path: Path, roots: Sequence[Path]) -> str:
    path = path.parent.resolve() / path.name
    root = next((root for root in roots if path.is_relative_to(root)), path.parent.parent)
    return path.relative_to(root).as_posix()
