"""The commands. Each imports what it needs only when it runs, so that --help starts at once."""

import json
import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from dawnbench.system import UserError, paths

if TYPE_CHECKING:
    from dawnbench.exchange.report import Report

app = Typer(
    help="Time and cost to train a model to a target, and to serve it, measured by a referee.",
    callback=lambda: Path.cwd(),  # fails before any work is done if that folder has been deleted
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

PathArgument = partial(Argument, parser=paths.from_user)
PathOption = partial(Option, parser=paths.from_user, metavar="DIR")
AsJson = Annotated[bool, Option("--json", help="Print the outcome as JSON.")]
Destination = Annotated[Path, PathOption("--to", help="Where to write.")]
EntryName = Annotated[str, Argument(metavar="ENTRY", help="A name or a folder.")]
Folder = Annotated[Path, PathArgument(metavar="DIR")]
Multirun = Annotated[bool, Option("--multirun", "-m", help="Sweep: entry.batch_size=64,256.")]
OnSlurm = Annotated[bool, Option("--slurm", help="Run as Slurm jobs; slurm.KEY= goes to sbatch.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")]
PlanOnly = Annotated[bool, Option("--plan", help="Show what would run, and stop.")]
ResultPath = Annotated[Path, PathArgument(metavar="RESULT", help="A run's or a set's folder.")]
TaskName = Annotated[str, Argument(metavar="TASK")]


@app.command()
def run(
    arguments: Annotated[list[str] | None, Argument(metavar="[ENTRY] [KEY=VALUE]...")] = None,
    multirun: Multirun = False,
    slurm: OnSlurm = False,
    plan_only: PlanOnly = False,
    as_json: AsJson = False,
) -> None:
    """Train, score and serve an entry, and write its result.

    ENTRY is a name or a folder. Overrides are Hydra's: runs=5, smoke=true, runtime=local,
    instance=g5.xlarge, time_limit=600, entry.batch_size=64, optimizer=adam.
    """
    from dawnbench.config import entries
    from dawnbench.run import execution, planning

    overrides = list(arguments or [])
    has_entry = overrides and ("=" not in overrides[0] or Path(overrides[0]).is_dir())
    name = overrides.pop(0) if has_entry else entries.reference_names()[0]
    if multirun or slurm or plan_only:
        from dawnbench.studies import command, definition

        sweep = definition.of_sweep(name)
        raise Exit(command.run_study(sweep, overrides, slurm, plan_only, as_json))
    plan = planning.make(entries.find(name), overrides)
    outcome = execution.execute(plan)
    if as_json:
        print(outcome.path.read_text(encoding="utf-8"), end="")
    raise Exit(outcome.exit_status)


@app.command()
def control(entry: EntryName, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Run only the audit's control run, which trains on a hundredth of the data."""
    from dawnbench.config import entries
    from dawnbench.results import judging
    from dawnbench.run import execution, planning

    record = execution.control_run(plan := planning.make(entries.find(entry), overrides or []))
    if as_json:
        print(record.model_dump_json(indent=2))
    raise Exit(bool(judging.of_control(record, plan.task.metric)))


@app.command()
def study(
    name: Annotated[str, Argument(metavar="STUDY", help="A name or a YAML file.")],
    overrides: Overrides = None,
    small: Annotated[bool, Option("--small", help="Use the small setting, for a CPU.")] = False,
    slurm: OnSlurm = False,
    plan_only: PlanOnly = False,
    as_json: AsJson = False,
) -> None:
    """Run a study's unfinished points, and write its report.

    It takes the overrides of `run` and applies them to every point. runs= counts the seeds.
    """
    from dawnbench.studies import command, definition

    found = definition.find(name, small, overrides or [])
    raise Exit(command.run_study(found, overrides or [], slurm, plan_only, as_json))


@app.command()
def loaders(
    overrides: Overrides = None,
    full: Annotated[bool, Option("--full", help="All modes, batch sizes and workers.")] = False,
    plan_only: PlanOnly = False,
    as_json: AsJson = False,
) -> None:
    """Check and time data loaders, and draw the comparison.

    Lists take commas: loader=default,ffcv data=cifar10,generated,PATH batch_size=16,64
    workers=0,2 mode=alone,model,ranks,filter,remote (with remote=s3://BUCKET/FOLDER).
    Also samples=, size=, laps=, seconds=, cache=cold, classes=, smoke=true, runtime=local.
    """
    from dawnbench.loaders.command import command

    raise Exit(command(overrides or [], full, plan_only, as_json))


@app.command()
def profile(entry: EntryName, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Profile a window of an entry's training steps, and say where the time goes."""
    from dawnbench.profiling.command import command

    raise Exit(command(entry, overrides or [], as_json))


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the entries, tasks, instances, studies and loaders."""
    from dawnbench.cli import listing

    listed = listing.listing()
    _print(as_json, listed, listing.as_text(listed))


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check this machine, and say how to fix what is wrong."""
    from dawnbench.cli import doctor

    findings = doctor.examine()
    _print(as_json, [asdict(finding) for finding in findings], doctor.as_text(findings))
    raise Exit(2 if any(finding.level == "error" for finding in findings) else 0)


@app.command()
def data(
    task: TaskName,
    source: Annotated[Path | None, PathOption("--from", help="Find the files here.")] = None,
    entry: Annotated[str | None, Option(help="Also take this entry's own assets.")] = None,
    official: Annotated[bool, Option("--official", help="Go back to the official files.")] = False,
    as_json: AsJson = False,
) -> None:
    """Download a task's data, or import it and its assets from files that you have."""
    from dawnbench.tasks import supply

    report = supply.supply(task, source, entry, official)
    _print(as_json, report, supply.as_text(report))


@app.command()
def score(
    task: TaskName,
    predictions: Annotated[Path, PathArgument(metavar="PREDICTIONS.json")],
    as_json: AsJson = False,
) -> None:
    """Score a file of predictions against a task's validation split."""
    from dawnbench import tasks
    from dawnbench.render.tables import text_table
    from dawnbench.system import files
    from dawnbench.tasks import datasets

    given, scorer = files.read_json(predictions, lines=True), tasks.find(task)
    validation = datasets.obtain(scorer).validation
    aligned = scorer.align(given, validation, predictions)
    scores = scorer.scores(aligned, validation.truths)
    counts = {"items": len(aligned), "missing": aligned.count(None)}
    report = {"task": task, "metric": scorer.rules.metric, "quality": scores[scorer.rules.metric]}
    _print(as_json, report | scores | counts, text_table([*scores.items(), *counts.items()]))


@app.command()
def new(
    entry: EntryName,
    task: Annotated[str, Option(help="As `dawnbench list` shows them.")] = "digits",
    framework: Annotated[str, Option(help="numpy, pytorch, tensorflow or jax.")] = "numpy",
    as_json: AsJson = False,
) -> None:
    """Write a new entry that runs at once."""
    from dawnbench.submissions.new import new

    folder = new(entry, task, framework)
    hint = "make entry ENTRY={} SMOKE=1\n(Without Docker, add RUNTIME=local.)"
    if not paths.IN_CHECKOUT:
        hint = "dawnbench run {} smoke=true\n(Without Docker, add runtime=local.)"
    text = f"Wrote {folder}. Try it: {hint.format(shlex.quote(entry))}"
    _print(as_json, {"folder": str(folder)}, text)


@app.command()
def check(entry: EntryName, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Run a pull request's checks: layout, pins, a smoke run and submitted results."""
    from dawnbench.submissions.check import check

    report = check(entry, overrides or [])
    _print(as_json, asdict(report), str(report))
    raise Exit(report.exit_status)


@app.command()
def submit(
    result: ResultPath,
    entry: Annotated[str | None, Option(help="Its folder, if not in entries/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy the publishable files of a run or a set into its entry's results/."""
    from dawnbench.submissions.submit import submit

    folders = [str(folder) for folder in submit(result, entry)]
    _print(as_json, folders, "\n".join(folders))


@app.command()
def verify(folder: Folder, as_json: AsJson = False) -> None:
    """Check the results under a folder by recomputing their figures from the stored files."""
    from dawnbench.submissions.verify import verify

    if not (verdicts := verify(folder)):
        raise UserError(f"There is no result.json under {folder}.")
    _print(as_json, [asdict(verdict) for verdict in verdicts], "\n".join(map(str, verdicts)))
    raise Exit(any(verdict.problems for verdict in verdicts))


@app.command()
def reproduce(result: ResultPath, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Rerun a result from its recorded source, pins and config, and compare old with new."""
    from dawnbench.submissions import compare, reproduce

    comparison, outcome = reproduce.reproduce(result, overrides or [])
    _print(as_json, asdict(comparison) | {"path": str(outcome.path)}, compare.as_text(comparison))
    raise Exit(outcome.exit_status)


@app.command()
def compare(a: ResultPath, b: ResultPath, as_json: AsJson = False) -> None:
    """Show two runs or sets side by side, with an interval where there are several runs."""
    from dawnbench.submissions import compare, stored

    comparison = compare.compare(stored.read(a), stored.read(b))
    _print(as_json, asdict(comparison), compare.as_text(comparison))


@app.command()
def leaderboard(
    folders: Annotated[list[Path] | None, PathArgument(metavar="[DIR]...")] = None,
    site: Annotated[Path | None, PathOption(help="Also write a static site here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank the results under these folders (by default, the submitted ones and results/)."""
    from dawnbench.leaderboard import leaderboard

    raise Exit(leaderboard(folders or [], site, as_json))


@app.command("import")
def import_(source: Folder, to: Destination, as_json: AsJson = False) -> None:
    """Read a tree of DAWNBench submissions as self-reported results."""
    from dawnbench.exchange import importing

    _conclude(importing.import_tree(source, to), to, as_json)


@app.command()
def export(
    source: Folder,
    format_: Annotated[Literal["dawnbench", "mlperf", "csv"], Option("--format")],
    to: Destination,
    author: Annotated[str | None, Option(help="For DAWNBench's files.")] = None,
    email: Annotated[str | None, Option(help="For DAWNBench's files.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the results under a folder as DAWNBench submissions, MLPerf logs or CSV."""
    from dawnbench.exchange import exporting

    _conclude(exporting.export(source, format_, to, author, email), to, as_json)


@app.command()
def base_image() -> None:
    """Make the base image from Debian's packages, without a registry."""
    from dawnbench.runtimes import engine

    print(engine.bootstrap(engine.connect()))


def _conclude(report: "Report", to: Path, as_json: bool) -> None:
    from dawnbench.system import console

    for note in report.skipped:
        console.say(f"skipped: {note}")
    for problem in report.problems:
        console.say(f"error: {problem}", "red")
    _print(as_json, asdict(report), f"Files written to {to}: {len(report.written)}")
    raise Exit(2 if report.problems else 0)


def _print(as_json: bool, content: Any, text: str) -> None:
    from dawnbench.system.console import printable

    print(json.dumps(content, indent=2) if as_json else printable(text))
