"""`dawnbench check`: run every check that a pull request must pass, and list all the problems."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnbench.config import entries
from dawnbench.config.entries import Entry
from dawnbench.config.overrides import by_device, route
from dawnbench.results.schema import ANSWERS
from dawnbench.run import execution, planning
from dawnbench.runtimes.base import RequirementsError
from dawnbench.submissions import claims, pinning, snapshots, stored, submit, verify
from dawnbench.system import EntryError, UserError
from dawnbench.tasks import trained

REQUIRED = {
    "entry.py": "Add it, with the functions `train` and `load`.",
    "config.yaml": "Add it, with a line such as `task: cifar10`.",
    "Dockerfile": "Add it, with the lines `ARG BASE=dawnbench-plain` and `FROM ${BASE}`.",
    "requirements.txt": "Add it, empty if the base image has all that the entry needs.",
    "README.md": "Add it, with the entry's command, recipe and sources.",
}
PUBLISHED = {*stored.RECORDS, snapshots.ARCHIVE, *(f"{name}.gz" for name in ANSWERS)}


@dataclass(frozen=True)
class Problem:
    file: str
    problem: str
    remedy: str


@dataclass
class Report:
    entry: str
    problems: list[Problem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    machine_error: str | None = None  # why this machine could not make the smoke run
    diffs: dict[str, str] = field(default_factory=dict)
    """How each snapshot differs from the live entry, by run id. A set appears as its first run."""

    @property
    def exit_status(self) -> int:
        return 1 if self.problems else 2 if self.machine_error else 0

    def __str__(self) -> str:
        lines = [f"Changes since results/{run}:\n{diff}\n" for run, diff in self.diffs.items()]
        lines += (f"{p.file}: {p.problem}\n    {p.remedy}" for p in self.problems)
        lines += (f"not checked: {what}" for what in self.unchecked)
        if self.machine_error:
            lines.append(f"The build and the smoke run were not made. {self.machine_error}")
        outcome = ("passes", f"fails; problems: {len(self.problems)}", "is not fully checked")
        return "\n".join([*lines, f"{self.entry} {outcome[self.exit_status]}"])


def check(name: str, overrides: Sequence[str]) -> Report:
    folder, entry = entries.locate(name), None
    report = Report(folder.name, [*_layout(folder)])
    try:
        entry = entries.read(folder)
    except UserError as error:
        report.problems.append(Problem(".", str(error), "The config and smoke run wait for this."))
    else:
        report.problems += _pins(entry)
        if (wrong := list(_config(entry))) or {"entry.py", "config.yaml"} - entry.files.keys():
            report.problems += (*wrong, *_syntax(entry.for_run()))
            report.unchecked.append("the build and the smoke run, until the above is mended")
        else:
            report.problems += _smoke_run(entry, overrides, report)
    if (folder / "results").is_dir():
        _submitted(folder, entry, report)
    return report


def _layout(folder: Path) -> Iterator[Problem]:
    if not re.fullmatch(entries.NAME, folder.name):
        yield Problem(".", f"'{folder.name}' is no name for an entry", entries.NAME_RULE)
    for name, remedy in REQUIRED.items():
        if not (folder / name).is_file():
            yield Problem(name, "it is missing", remedy)


def _pins(entry: Entry) -> Iterator[Problem]:
    try:
        for line in pinning.loose_requirements(entry.files):
            remedy = "Write name==version, or an address with its commit or its sha256."
            yield Problem(f"{line.file}:{line.number}", f"'{line.text}' is not pinned", remedy)
    except UserError as error:
        yield Problem("requirements.txt", str(error), "Copy that file into the entry.")
    for number, image in pinning.loose_images(entry.text("Dockerfile")):
        remedy = "Give it a version or a digest."
        yield Problem(f"Dockerfile:{number}", f"the image '{image}' is not pinned", remedy)


def _config(entry: Entry) -> Iterator[Problem]:
    try:
        _ = entry.framework
    except UserError as error:
        yield Problem("Dockerfile", str(error), "Mend the line `ARG BASE=`.")
    try:
        for usual in dict.fromkeys(map(tuple, by_device(entry).values())):
            for smoke in (False, True) if "config.yaml" in entry.files else ():
                overrides = route([f"smoke={smoke}"], entry, usual)
                for asset in planning.compose(entry, overrides).assets.values():
                    if isinstance(asset, trained.CheckpointAsset):
                        asset.trainer(entry)
    except UserError as error:
        yield Problem("config.yaml", str(error), "docs/entries.md describes the config.")


def _syntax(entry: Entry) -> Iterator[Problem]:
    """The syntax errors that the smoke run would have reported, had it been made."""
    for name in (name for name in entry.files if name.endswith(".py")):
        try:
            ast.parse(entry.text(name))
        except SyntaxError as error:
            yield Problem(f"{name}:{error.lineno}", error.msg, "Mend the syntax.")


def _smoke_run(entry: Entry, overrides: Sequence[str], report: Report) -> Iterator[Problem]:
    try:
        with TemporaryDirectory() as output:
            arguments = [*overrides, "smoke=true", "runs=1", f"output={output}"]
            smoke = planning.make(entry, arguments, may_fall_back=False)
            (result,) = execution.execute(smoke, kept=False).results
    except UserError as error:
        report.machine_error = str(error)
    except execution.NoCheckpoint as error:
        remedy = "Mend the entry that `assets` names, so that its own smoke run passes."
        yield Problem("config.yaml", str(error), remedy)
    except EntryError as error:
        file = "requirements.txt" if isinstance(error, RequirementsError) else "Dockerfile"
        yield Problem(file, str(error), "Mend it so that the image builds.")
    else:
        if result.status == "interrupted":
            raise KeyboardInterrupt
        if result.status == "failed":
            remedy = "`make entry ENTRY=... SMOKE=1` repeats it and keeps the logs."
            yield Problem("entry.py", f"the smoke run failed: {result.error}", remedy)
        if not result.entry.base_image:
            report.unchecked.append("indirect requirements, which need Docker and our base image")
        elif missing := pinning.unlisted(smoke.entry, result.entry):
            problem = "packages were installed that it does not pin"
            yield Problem(
                "requirements.txt", problem, "\n    ".join(["Pin them with these lines:", *missing])
            )


def _submitted(folder: Path, entry: Entry | None, report: Report) -> None:
    def add(path: Path, problem: str) -> None:
        remedy = "Remove the run's folder, and copy it in again with `make submit RESULT=...`."
        if isinstance(problem, claims.AuditFailure):
            remedy = "Remove the run's folder, mend the entry, and make a new set."
        report.problems.append(Problem(str(path.relative_to(folder)), problem, remedy))

    for verdict in verify.verify(results := folder / "results"):
        path = Path(verdict.file)
        for problem in verdict.problems:
            add(path, problem)
        report.unchecked += (f"{path.parent.name}: {what}" for what in verdict.unchecked)
        if verdict.problems or path.name == "set.json":
            continue
        with suppress(UserError):  # a broken set has a verdict of its own
            found = stored.read(path).with_its_set()
            if reason := submit.refusal(found, folder.name):
                add(path, reason)
            elif entry and (run := found.runs[0]).folder.name not in report.diffs:
                _compare_with_live(run, entry, report)
    for path in sorted([*folder.glob("results/*"), *folder.glob("results/*/*")]):
        # Older releases stored source/ and pins/ in place of the archive.
        is_old = path.name in ("source", "pins") and not path.with_name(snapshots.ARCHIVE).exists()
        in_place = path.is_dir() if path.parent == results else is_old or path.name in PUBLISHED
        if path.is_symlink() or not (in_place or path.name.startswith(".")):
            add(path, "it is not for publishing")


def _compare_with_live(run: stored.StoredRun, entry: Entry, report: Report) -> None:
    ran, live = run.result.entry, entry.for_run(run.result.entry.overrides)
    if (ran.source_hash, ran.pins_hash) != (live.source_hash, entries.hash_files(live.pins)):
        report.diffs[name := run.folder.name] = snapshots.diff(run.entry(), live)
        report.unchecked.append(f"the entry has changed since results/{name}: review the diff")
