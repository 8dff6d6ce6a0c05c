"""Runs as they lie on disk: a single one, or a set with its runs' folders beside it."""

from dataclasses import dataclass, replace
from pathlib import Path

from dawnbench.config import entries
from dawnbench.results import store
from dawnbench.results.schema import Result, RunSet
from dawnbench.system.errors import UserError


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    result: Result

    def file(self, name: str) -> Path:
        """One of the run's JSON files, which a submitted run holds compressed."""
        plain = self.folder / name
        path = plain if plain.exists() else plain.with_name(f"{name}.gz")
        if path.is_symlink():
            raise UserError(f"{path} is a link. A run holds plain files only.")
        return path

    def entry(self) -> entries.Entry:
        """The entry as it was: the snapshot of its source, and its base image's pins."""
        recorded = self.result.entry
        if recorded.name in ("", ".", "..") or "/" in recorded.name:
            raise UserError(f"{self.folder}: '{recorded.name}' cannot be an entry's name.")
        if (source := self.folder / "source").is_symlink() or not source.is_dir():
            raise UserError(f"{self.folder} has no source/ folder with the entry's snapshot.")
        return replace(
            entries.find(str(source)),
            is_snapshot=True,
            name=recorded.name,
            git_commit=recorded.git_commit,
            pins_folder=self.folder / "pins",
        )


@dataclass(frozen=True)
class Stored:
    runs: list[StoredRun]
    run_set: RunSet | None = None

    def with_its_set(self) -> "Stored":
        """The whole set, if this is one of its runs and the set lies beside it."""
        run = self.runs[0]
        if run.result.set_id and (run.folder.parent / run.result.set_id / "set.json").exists():
            return read(run.folder.parent / run.result.set_id)
        return self


def read(path: Path) -> Stored:
    """`path` is a result.json or a set.json, or the folder that holds it."""
    if path.is_dir():
        if not (held := [path / n for n in ("result.json", "set.json") if (path / n).exists()]):
            raise UserError(f"{path} holds no result.json or set.json. Name one run or one set.")
        path = held[0]
    if path.name != "set.json":
        return Stored([StoredRun(path.absolute().parent, store.read(Result, path))])
    run_set = store.read(RunSet, path)
    folders = store.member_folders(path, run_set)
    if run_set.status == "interrupted":
        folders = [folder for folder in folders if folder.exists()]
    if not folders:
        raise UserError(f"{path} has no runs.")
    runs = [StoredRun(folder, store.read(Result, folder / "result.json")) for folder in folders]
    return Stored(runs, run_set)
