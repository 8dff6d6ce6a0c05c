"""The command line. Each command imports what it needs, so that --help starts at once."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dawnbench.errors import EntryError, UserError

if TYPE_CHECKING:
    from dawnbench.exchange import Report

app = typer.Typer(
    help="Time and cost to train a model to a target, and to serve it, measured by a referee.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]
Destination = Annotated[Path, typer.Option("--to", metavar="DIR", help="Where to write.")]
TaskName = Annotated[str, typer.Argument(metavar="TASK")]


def _print(as_json: bool, content: Any, text: str) -> None:
    from dawnbench.console import printable

    print(json.dumps(content, indent=2) if as_json else printable(text))


@app.command()
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ENTRY] [KEY=VALUE]...")] = None,
    as_json: AsJson = False,
) -> None:
    """Train, score and serve an entry, and write its result.

    ENTRY is a name or a folder. Overrides are Hydra's: runs=5, smoke=true, runtime=local,
    instance=g5.xlarge, time_limit=600, entry.batch_size=64, optimizer=adam.
    """
    from dawnbench import benchmark, entries, plan

    overrides = list(arguments or [])
    named = overrides and ("=" not in overrides[0] or Path(overrides[0]).is_dir())
    entry = entries.find(overrides.pop(0) if named else entries.reference_names()[0])
    outcome = benchmark.execute(plan.make(entry, overrides))
    if as_json:
        print(outcome.path.read_text(encoding="utf-8"), end="")
    raise typer.Exit(outcome.exit_status)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the entries, tasks and instances."""
    from dawnbench import catalogue

    listing = catalogue.listing()
    _print(as_json, listing, catalogue.as_text(listing))


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check this machine, and say how to fix what is wrong."""
    from dawnbench import doctor

    findings = doctor.examine()
    _print(as_json, [asdict(finding) for finding in findings], "\n".join(map(str, findings)))
    raise typer.Exit(2 if any(finding.level == "error" for finding in findings) else 0)


@app.command()
def data(
    task: TaskName,
    source: Annotated[
        Path | None, typer.Option("--from", help="Find the files under this path.")
    ] = None,
    entry: Annotated[str | None, typer.Option(help="Also take this entry's own assets.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download a task's data, or take it and its assets from files that you have."""
    from dawnbench import supply

    report = supply.supply(task, source, entry)
    _print(as_json, report, supply.as_text(report))


@app.command()
def score(
    task: TaskName,
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS.json")],
    as_json: AsJson = False,
) -> None:
    """Score a file of predictions against a task's validation split."""
    from dawnbench import datasets, files, tasks

    given, scorer = files.read_json(predictions), tasks.find(task)
    validation = datasets.obtain(scorer).validation
    aligned = scorer.align(given, validation, predictions)
    scores = scorer.score(aligned, validation.truths)
    counts = {"items": len(aligned), "missing": aligned.count(None)}
    report = {"task": task, "metric": scorer.rules.metric, "quality": scores[scorer.rules.metric]}
    text = "\n".join(f"{name:<13}{value}" for name, value in (scores | counts).items())
    _print(as_json, report | scores | counts, text)


@app.command()
def leaderboard(
    folders: Annotated[list[Path] | None, typer.Argument(metavar="[DIR]...")] = None,
    site: Annotated[Path | None, typer.Option(help="Also write a static site here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the boards for the results under these folders, or the submitted ones and results/."""
    from dawnbench import reports

    raise typer.Exit(reports.leaderboard(folders or [], site, as_json))


@app.command("import")
def import_(source: Folder, to: Destination, as_json: AsJson = False) -> None:
    """Read a tree of DAWNBench submissions as self-reported results."""
    from dawnbench import exchange

    _conclude(exchange.import_tree(source, to), to, as_json)


@app.command()
def export(
    source: Folder,
    format_: Annotated[Literal["dawnbench", "mlperf", "csv"], typer.Option("--format")],
    to: Destination,
    author: Annotated[str | None, typer.Option(help="For DAWNBench's files.")] = None,
    email: Annotated[str | None, typer.Option(help="For DAWNBench's files.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the results under a folder as DAWNBench submissions, MLPerf logs or CSV."""
    from dawnbench import exchange

    _conclude(exchange.export(source, format_, to, author, email), to, as_json)


def _conclude(report: "Report", to: Path, as_json: bool) -> None:
    from dawnbench import console

    for note in report.skipped:
        console.say(f"skipped: {note}")
    for problem in report.problems:
        console.say(f"error: {problem}", "red")
    _print(as_json, asdict(report), f"Files written to {to}: {len(report.written)}")
    raise typer.Exit(2 if report.problems else 0)


@app.command()
def base_image() -> None:
    """Make the base image from Debian's packages, without a registry."""
    from dawnbench.runtimes import engine

    print(engine.bootstrap(engine.connect()))


def main() -> None:
    from dawnbench import interrupts

    interrupts.treat_termination_as_ctrl_c()
    try:
        app(prog_name="dawnbench")
    except (UserError, EntryError, OSError) as error:
        from dawnbench import console

        console.say(f"error: {error}", "red")
        sys.exit(1 if isinstance(error, EntryError) else 2)
