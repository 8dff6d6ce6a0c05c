"""`dawnbench study` and `dawnbench run -m`: say the plan, make the runs that lack, and report."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from dawnbench import console, interrupts, paths
from dawnbench.data import datasets
from dawnbench.errors import UserError
from dawnbench.files import write_text
from dawnbench.studies import analysis, measures, page, points, record, slurm, tables, trials
from dawnbench.studies.definition import Study
from dawnbench.studies.points import Point, Trial
from dawnbench.studies.trials import Attempt

SHARES_OF_TARGET = (0.9, 0.95, 0.98)  # the thresholds of a study that names none


def conduct(
    study: Study, overrides: Sequence[str], on_slurm: bool, plan_only: bool, as_json: bool
) -> int:
    """The exit status is the worst of the runs'. A miss is a finding, so it counts as 0."""
    sbatch = _sbatch_options(overrides, on_slurm)
    planned = points.of(study, [o for o in overrides if not o.startswith(slurm.PREFIX)])
    # Seed by seed, so that a machine's drift falls on all points alike. Equal runs are made once.
    in_turn = sorted((trial for point in planned for trial in point.trials), key=lambda t: t.index)
    wanted = {trial.key: trial for trial in in_turn}
    attempts = {key: found for key, trial in wanted.items() if (found := trials.finished(trial))}
    lacking = [trial for key, trial in wanted.items() if key not in attempts]
    _announce(study, planned, lacking, sbatch)
    if plan_only:
        print(_as_json(_findings(study, planned, attempts)) if as_json else "", end="")
        return 0

    smoke = planned[0].settings.smoke
    folder = planned[0].settings.output / trials.FOLDER / (study.name + "-smoke" * smoke)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Set output=.") from None
    status = _make(lacking, attempts, sbatch, folder) if lacking else 0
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


def _sbatch_options(overrides: Sequence[str], on_slurm: bool) -> dict[str, Any] | None:
    if hydras := [o for o in overrides if o.lstrip("+").startswith(("hydra/", "hydra."))]:
        raise UserError(f"In place of '{hydras[0]}', use --slurm and slurm.KEY=VALUE.")
    if (own := [o for o in overrides if o.startswith(slurm.PREFIX)]) and not on_slurm:
        raise UserError(f"'{own[0]}' needs --slurm.")
    return slurm.options(own) if on_slurm else None


def _announce(
    study: Study, planned: Sequence[Point], lacking: Sequence[Trial], sbatch: dict[str, Any] | None
) -> None:
    where = "here, one after the other"
    if sbatch is not None:
        most = max(slurm.gpus_for(point.settings) for point in planned)
        where = f"as Slurm jobs, with {f'up to {most} GPUs' if most else 'no GPU (gpus=1 asks)'}"
        where += ", each on a whole node" if sbatch.get("exclusive") else ""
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
    sbatch: dict[str, Any] | None,
    folder: Path,
) -> int:
    """Add each run to `attempts` as it ends, and give the exit status."""
    for trial in lacking:  # offline, this fails once and not for each run
        if not trial.point.settings.smoke:
            datasets.obtain(trial.point.task)
    if sbatch is None:
        made = trials.one_by_one(lacking)
    else:
        made = slurm.run(lacking, sbatch, folder / "slurm")
    try:
        with closing(made):
            for trial, attempt in made:
                attempts[trial.key] = attempt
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
