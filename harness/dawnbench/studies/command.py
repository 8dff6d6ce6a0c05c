"""`dawnbench study` and `dawnbench run -m`: say the plan, make the runs that lack, and report."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from dawnbench.results import store
from dawnbench.run import launchers
from dawnbench.run.launchers.base import Attempt
from dawnbench.studies import analysis, measures, page, points, record, tables, trials
from dawnbench.studies.definition import Study
from dawnbench.studies.points import Point, Trial
from dawnbench.system import console, interrupts, paths
from dawnbench.system.files import write_text
from dawnbench.tasks import datasets

SHARES_OF_TARGET = (0.9, 0.95, 0.98)  # the thresholds of a study that names none


def conduct(
    study: Study, overrides: Sequence[str], on_slurm: bool, plan_only: bool, as_json: bool
) -> int:
    """The exit status is the worst of the runs'. A miss is a finding, so it counts as 0."""
    launcher, overrides = launchers.choose(overrides, on_slurm)
    planned = points.of(study, overrides)
    # Seed by seed, so that a machine's drift falls on all points alike. Equal runs are made once.
    in_turn = sorted((trial for point in planned for trial in point.trials), key=lambda t: t.index)
    wanted = {trial.key: trial for trial in in_turn}
    attempts = {key: found for key, trial in wanted.items() if (found := trials.finished(trial))}
    lacking = [trial for key, trial in wanted.items() if key not in attempts]
    _announce(study, planned, lacking, launcher)
    if plan_only:
        print(_as_json(_findings(study, planned, attempts)) if as_json else "", end="")
        return 0

    smoke = planned[0].settings.smoke
    name = study.name + "-smoke" * smoke
    store.output_folder(folder := planned[0].settings.output / trials.FOLDER / name)
    status = _make(lacking, attempts, launcher, folder) if lacking else 0
    with interrupts.deferred():
        findings = _findings(study, planned, attempts)
        write_text(folder / "study.json", _as_json(findings))
        write_text(folder / "study.csv", tables.csv(findings))
        write_text(folder / "index.html", page.render(findings))
    console.say(f"\n{study.title}", "bold")
    print(_as_json(findings) if as_json else tables.markdown(findings) + "\n", end="", flush=True)
    console.say(f"The report is {folder / 'index.html'}, with study.csv and study.json beside it.")
    if status:
        console.say("The same command again makes only the runs that failed or are unfinished.")
    return status


def _announce(
    study: Study, planned: Sequence[Point], lacking: Sequence[Trial], launcher: launchers.Launcher
) -> None:
    where = launcher.describe([point.settings for point in planned])
    common = [o for o in planned[0].overrides if all(o in point.overrides for point in planned)]
    keys, width = {trial.key for trial in lacking}, max(len(point.label) for point in planned)
    console.say(f"{study.name}: {study.title}", "bold")
    console.say(f"  every point: {shlex.join(common) or 'no overrides'}")
    for point in planned:
        done = sum(trial.key not in keys for trial in point.trials)
        own = shlex.join([point.entry.name, *(o for o in point.overrides if o not in common)])
        console.say(f"  {point.label:<{width}}  {done} of {len(point.trials)} finished  {own}")
    console.say(f"Runs to make: {len(lacking)}" + (f", {where}." if lacking else "."), "bold")
    for override in study.levelling:
        console.say(f"warning: {tables.levelled(override)}", "yellow")
    if study.hint and lacking:
        console.say(study.hint, "yellow")


def _make(
    lacking: Sequence[Trial],
    attempts: dict[str, Attempt],
    launcher: launchers.Launcher,
    folder: Path,
) -> int:
    """Add each run to `attempts` as it ends, and give the exit status."""
    for trial in lacking:  # offline, this fails once and not for each run
        if not trial.point.settings.smoke:
            datasets.obtain(trial.point.task)
    try:
        with closing(launcher.launch(list(map(trials.job, lacking)), folder)) as made:
            for job, attempt in made:
                attempts[job.marker.name] = attempt
    except KeyboardInterrupt:
        return 130
    return max(attempt.exit_status for attempt in attempts.values())


def _findings(
    study: Study, planned: Sequence[Point], attempts: Mapping[str, Attempt]
) -> record.Study:
    target = min(point.target for point in planned)
    thresholds = sorted({*study.thresholds} or {round(target * s, 3) for s in SHARES_OF_TARGET})
    found = []
    for point in planned:
        runs = [measures.of(attempts.get(trial.key), thresholds) for trial in point.trials]
        found.append(
            record.Point(
                name=point.name,
                tuned=point.tuned,
                entry=point.entry.name,
                overrides=[
                    paths.without_home(o) for o in point.overrides if not o.startswith("output=")
                ],
                metric=point.task.rules.metric,
                target=point.target,
                parts=study.parts.get(point.name, []),
                runs=runs,
                figures=analysis.spreads(runs),
            )
        )
    analysis.compare(found)
    smoke = any(point.settings.smoke for point in planned)
    return record.Study(
        name=study.name,
        title=study.title,
        smoke=smoke,
        thresholds=thresholds,
        levelling=list(map(paths.without_home, study.levelling)),
        points=found,
    )


def _as_json(findings: record.Study) -> str:
    return json.dumps(findings.model_dump(mode="json"), indent=2) + "\n"
