"""Reading a stored run, or a stored set together with the runs' folders beside it."""

from dataclasses import dataclass
from pathlib import Path

from dawnbench.config import entries
from dawnbench.results import Result, RunSet, store
from dawnbench.submissions import snapshots
from dawnbench.system import UserError

RECORDS = ("result.json", "set.json")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    result: Result

    def file(self, name: str) -> Path:
        """The path of one of the run's JSON files. In a submitted run, it ends in .gz."""
        plain = self.folder / name
        path = plain if plain.exists() else plain.with_name(f"{name}.gz")
        if path.is_symlink():
            raise UserError(f"{path} is a link. A run holds plain files only.")
        return path

    def entry(self) -> entries.Entry:
        """The entry as it ran, from snapshot.zip or else from the folders source/ and pins/."""
        recorded = self.result.entry
        if recorded.name in ("", ".", "..") or "/" in recorded.name:
            raise UserError(f"{self.folder}: '{recorded.name}' cannot be an entry's name.")
        if (place := self.folder / snapshots.ARCHIVE).exists():
            files, pins = snapshots.read(place)
        elif (place := self.folder / "source").is_dir():
            files, pinned = entries.read_tree(place), self.folder / "pins"
            pins = entries.read_tree(pinned) if pinned.is_dir() else {}
        else:
            raise UserError(f"{self.folder} has no {snapshots.ARCHIVE} and no source/ folder.")
        return entries.Entry(recorded.name, place, files, recorded.git_commit, stored_pins=pins)


@dataclass(frozen=True)
class Stored:
    runs: list[StoredRun]
    run_set: RunSet | None = None

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.runs]

    def with_its_set(self) -> "Stored":
        """The whole set, if this run belongs to one and the set's folder is beside the run's."""
        run = self.runs[0]
        if run.result.set_id and (run.folder.parent / run.result.set_id / "set.json").exists():
            return read(run.folder.parent / run.result.set_id)
        return self


def read(path: Path) -> Stored:
    """`path` is a result.json or a set.json, or the folder that holds it."""
    if path.is_dir():
        if not (held := [path / n for n in RECORDS if (path / n).exists()]):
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
