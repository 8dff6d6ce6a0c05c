"""`dawnbench study` and `dawnbench run -m`: show the plan, make the missing runs, and report."""

import json
import shlex
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from dawnbench.render.tables import text_table
from dawnbench.results import store
from dawnbench.run import launchers
from dawnbench.run.launchers.base import Attempt, Launcher
from dawnbench.studies import analysis, measures, page, points, tables, trials
from dawnbench.studies.definition import Study
from dawnbench.studies.points import StudyPoint, Trial
from dawnbench.studies.record import PointRecord, StudyRecord, label
from dawnbench.system import console, interrupts, paths
from dawnbench.system.files import write_text
from dawnbench.tasks import datasets

SHARES_OF_TARGET = (0.9, 0.95, 0.98)  # the default thresholds


def run_study(
    study: Study, overrides: Sequence[str], on_slurm: bool, plan_only: bool, as_json: bool
) -> int:
    """Return the worst exit status of the runs. Missing the target is no error in a study."""
    launcher, overrides = launchers.choose(overrides, on_slurm)
    planned = points.of(study, overrides)
    # Every point runs its first seed before any runs its second, so drift affects all alike.
    in_turn = sorted((t for point in planned for t in point.trials), key=lambda t: t.number)
    distinct = {trial.key: trial for trial in in_turn}
    attempts = {key: done for key, trial in distinct.items() if (done := trials.finished(trial))}
    missing = {key: trial for key, trial in distinct.items() if key not in attempts}
    _announce(study, planned, missing, launcher)
    if plan_only:
        print(_as_json(_record(study, planned, attempts)) if as_json else "", end="")
        return 0

    settings = planned[0].config.settings
    name = study.name + "-smoke" * settings.smoke
    store.output_folder(folder := settings.output / trials.FOLDER / name)
    status = _launch([*missing.values()], attempts, launcher, folder) if missing else 0
    with interrupts.deferred():
        record = _record(study, planned, attempts)
        write_text(folder / "study.json", _as_json(record))
        write_text(folder / "study.csv", tables.csv(record))
        write_text(folder / "index.html", page.render(record))
    console.say(f"\n{study.title}", "bold")
    print(_as_json(record) if as_json else tables.markdown(record) + "\n", end="", flush=True)
    console.say(f"The report is {folder / 'index.html'}, with study.csv and study.json beside it.")
    if status:
        console.say("The same command again makes only the runs that failed or are unfinished.")
    return status


def _announce(
    study: Study, planned: list[StudyPoint], missing: dict[str, Trial], launcher: Launcher
) -> None:
    where = launcher.describe([point.config.settings for point in planned])
    common = [o for o in planned[0].overrides if all(o in point.overrides for point in planned)]
    console.say(f"{study.name}: {study.title}", "bold")
    console.say(f"  every point: {shlex.join(common) or 'no overrides'}")
    rows = []
    for point in planned:
        done = f"{sum(t.key not in missing for t in point.trials)} of {len(point.trials)} finished"
        own = [point.config.entry.name, *(o for o in point.overrides if o not in common)]
        rows.append((label(point.name, point.tuned), done, shlex.join(own)))
    console.say(text_table(rows, indent=2))
    console.say(f"Runs to make: {len(missing)}" + (f", {where}." if missing else "."), "bold")
    for override in study.levelling:
        console.say(f"warning: {tables.LEVELLED.format(override)}", "yellow")
    if study.hint and missing:
        console.say(study.hint, "yellow")


def _launch(todo: list[Trial], attempts: dict[str, Attempt], launcher: Launcher, logs: Path) -> int:
    """Add each run to `attempts` as it ends, and return the exit status."""
    for trial in todo:  # if a download fails, it fails here once instead of in every run
        if not trial.point.config.settings.smoke:
            datasets.obtain(trial.point.config.task)
    try:
        with closing(launcher.launch(list(map(trials.job, todo)), logs)) as ended:
            for job, attempt in ended:
                attempts[job.marker.name] = attempt
    except KeyboardInterrupt:
        return 130
    return max(attempt.exit_status for attempt in attempts.values())


def _thresholds(study: Study, planned: list[StudyPoint]) -> list[float]:
    """Easiest first. A loss target of 2 gets 2.2, 2.1 and 2.04 by default."""
    easiest = min((p.config.target for p in planned), key=lambda t: t.metric.merit(t.value))
    merit, target = easiest.metric.merit, easiest.value
    usual = (target * (share if merit(target) > 0 else 2 - share) for share in SHARES_OF_TARGET)
    return sorted({*study.thresholds} or {float(f"{value:.3g}") for value in usual}, key=merit)


def _record(study: Study, planned: list[StudyPoint], attempts: dict[str, Attempt]) -> StudyRecord:
    thresholds, records = _thresholds(study, planned), []
    for point in planned:
        runs = [measures.of(attempts.get(trial.key), thresholds) for trial in point.trials]
        shown = [paths.without_home(o) for o in point.overrides if not o.startswith("output=")]
        record = PointRecord(
            name=point.name,
            tuned=point.tuned,
            entry=point.config.entry.name,
            overrides=shown,
            **point.config.task.rules.model_dump(include={"metric", "direction", "unit"}),
            target=point.config.target.value,
            parts=study.parts.get(point.name, []),
            runs=runs,
            figures=analysis.spreads(runs),
        )
        records.append(record)
    analysis.compare(records)
    return StudyRecord(
        name=study.name,
        title=study.title,
        smoke=any(point.config.settings.smoke for point in planned),
        thresholds=thresholds,
        levelling=list(map(paths.without_home, study.levelling)),
        points=records,
    )


def _as_json(record: StudyRecord) -> str:
    return json.dumps(record.model_dump(mode="json"), indent=2) + "\n"
