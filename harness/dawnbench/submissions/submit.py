"""`dawnbench submit`: copy what may be published of a run, or of a set, into its entry."""

import gzip
from pathlib import Path

from dawnbench import tasks
from dawnbench.config import entries
from dawnbench.results import ranking, store
from dawnbench.results.schema import ANSWERS
from dawnbench.submissions import snapshots, stored, verify
from dawnbench.system import UserError, console, paths
from dawnbench.system.files import new_folder


def submit(path: Path, entry_name: str | None) -> list[Path]:
    """Return the folders in the entry's results/. Naming one run of a set submits the whole set."""
    found = stored.read(path).with_its_set()
    ran = found.results[0].entry
    if reason := refusal(found, Path(entry_name).resolve().name if entry_name else ran.name):
        raise UserError(f"{path} cannot be submitted: {reason}.")
    if not entry_name and ran.name not in entries.names():
        raise UserError(f"'{ran.name}' is not in entries/. Name its folder with --entry.")
    entry = entries.find(entry_name or ran.name)
    if entry.folder.is_relative_to(paths.PACKAGE):
        raise UserError(
            f"{entry.name} is part of the installed package. "
            "Name its folder in a clone of the project with --entry."
        )
    records = [run.folder / "result.json" for run in found.runs]
    if found.run_set:
        records.append(found.runs[0].folder.with_name(found.run_set.set_id) / "set.json")
    for verdict in map(verify.verify_file, records):
        if verdict.problems:
            raise UserError(f"It does not verify, so nothing was copied.\n{verdict}")

    home = entry.folder / "results"
    folders = [_copy(run, home / run.result.run_id) for run in found.runs]
    if found.run_set:
        folders.append(home / found.run_set.set_id)
        folders[-1].mkdir(exist_ok=True)
        store.write(found.run_set, folders[-1] / "set.json")
    if entry.for_run(ran.overrides).source_hash != ran.source_hash:
        console.say(f"{entry.name} has changed since; the result keeps the source that ran.")
    if reasons := dict.fromkeys(r for result in found.results for r in ranking.reasons(result)):
        console.say(f"It will be shown as unranked: {'; '.join(reasons)}.")
    elif not (found.run_set and found.run_set.ranked):
        console.say("It will not be ranked: only a valid set of three or more runs is.")
    return folders


def refusal(found: stored.Stored, entry_name: str) -> str | None:
    """Why a run or a set may not be in the named entry's results/, or None if it may."""
    first = found.runs[0].result
    if first.self_reported or first.conditions.smoke:
        return "it is a smoke run or self-reported"
    if (status := (found.run_set or first).status) in ("failed", "interrupted"):
        return f"its status is '{status}'"
    if first.task.name not in tasks.names():
        return f"its task, '{first.task.name}', is not set up here"
    if first.entry.name != entry_name:
        return f"it is a run of '{first.entry.name}', not of '{entry_name}'"
    if first.set_id and not found.run_set:
        return f"it belongs to {first.set_id}, which is not beside it"
    return None


def _copy(run: stored.StoredRun, target: Path) -> Path:
    if target.exists():
        if stored.read(target).runs[0].result != run.result:
            raise UserError(f"{target} holds another result. Remove it first.")
        return target
    with new_folder(target) as draft:
        store.write(run.result, draft / "result.json")
        snapshots.write(run.entry(), draft / snapshots.ARCHIVE)
        for name in ANSWERS:
            if (file := run.file(name)).exists():
                content = file.read_bytes()
                packed = content if file.suffix == ".gz" else gzip.compress(content, mtime=0)
                (draft / f"{name}.gz").write_bytes(packed)
    return target
