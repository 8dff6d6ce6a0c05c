"""Assets that are the checkpoint of another entry's run."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from dawnbench.config import entries
from dawnbench.config.settings import UserPath
from dawnbench.results import Result, store
from dawnbench.results.metrics import Target
from dawnbench.system import UserError


class CheckpointAsset(BaseModel, extra="forbid", frozen=True):
    entry: Annotated[str, Field(pattern=f"^{entries.NAME}$")]
    run: UserPath | None = None
    """The run's folder. By default, the newest suitable run under `output` is used."""

    def trainer(self, user: entries.Entry) -> entries.Entry:
        """Find the entry that trains the checkpoint: beside `user`, or else in entries/."""
        beside = user.folder.with_name(self.entry)
        is_snapshot = (user.folder.parent / "result.json").exists()
        if not is_snapshot and (beside / "config.yaml").exists():
            return entries.find(str(beside))
        if self.entry not in entries.names():
            raise UserError(f"{user.name} needs a run of '{self.entry}', which is not an entry.")
        return entries.find(self.entry)


@dataclass(frozen=True)
class RunCheckpoint:
    result: Result
    checkpoint: Path


@dataclass(frozen=True)
class Search:
    """The conditions that a run must meet for its checkpoint to be used as the asset."""

    asset: CheckpointAsset
    task: str
    target: Target
    smoke: bool
    fingerprint: str | None

    def take(self, folder: Path) -> RunCheckpoint:
        """Return this run's last checkpoint at the target, or raise a UserError that says why."""
        if not (folder / "result.json").exists():
            raise UserError(f"The asset's `run`, {folder}, is not a run's folder: no result.json.")
        result = store.read(Result, folder / "result.json")
        curve = result.training.curve if result.training else []
        good = [
            index
            for index, point in enumerate(curve)
            if point.quality is not None and (self.smoke or self.target.is_met(point.quality))
        ]
        kept = [path for i in good if (path := store.checkpoint_folder(folder, i)).is_dir()]
        real, theirs = not self.smoke, (result.entry.name, result.task.name)
        faults = {
            "is a run of {} on {}".format(*theirs): theirs != (self.asset.entry, self.task),
            "is a smoke run": real and result.conditions.smoke,
            f"has the status '{result.status}'": result.status in ("failed", "interrupted"),
            "had other data": real and self.fingerprint not in (None, result.task.data_fingerprint),
            f"did not reach {self.target.value:g}": not good,
            "has lost its checkpoint (a submitted run has none)": not kept,
        }
        if fault := next((fault for fault, applies in faults.items() if applies), None):
            raise UserError(f"No checkpoint of {self.asset.entry}: {folder} {fault}.")
        return RunCheckpoint(result, kept[-1].resolve())

    def find(self, output: Path, user: entries.Entry) -> RunCheckpoint | None:
        """Use the run that the asset names, or else the newest suitable one under `output`."""
        if self.asset.run:
            return self.take(self.asset.run)
        # A smoke run is cheap and tests the current code, so one of older code is not reused.
        source = self.asset.trainer(user).source_hash if self.smoke else None
        for path in sorted((output / self.asset.entry).glob("*/result.json"), reverse=True):
            with suppress(UserError):
                found = self.take(path.parent)
                made = (found.result.conditions.smoke, found.result.entry.source_hash)
                if not self.smoke or made == (True, source):
                    return found
        return None
