"""What the user is told before a run, and after it."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dawnbench.machine import instances
from dawnbench.referee import rules
from dawnbench.referee.plan import Plan
from dawnbench.referee.run import Run
from dawnbench.results import figures, judging, notes
from dawnbench.results.figures import LABELS
from dawnbench.results.metrics import Metric
from dawnbench.results.schema import Control, Figures, Result, RunSet
from dawnbench.run import inputs, plugins
from dawnbench.system import console

_PROVISIONAL = f"provisional: only a set of {figures.SMALLEST_SET} or more ranks, such as runs=5"
_STYLES = {"reached": "bold green", "valid": "bold green", "missed": "bold yellow"}


def announce(plan: Plan, draft: Result, has_result: bool) -> None:
    system, previous = draft.system, plan.previous
    console.say(f"{plan.entry.name} on {plan.task.name}, to {plan.target}", "bold")
    if previous and previous.entry.source_hash != plan.entry.source_hash:
        _rows(source=f"changed since the run {previous.run_id}")
    if previous and (before := previous.entry.config) != plan.config:
        changed = (key for key in before | plan.config if before.get(key) != plan.config.get(key))
        _rows(config=f"differs from the earlier run's in: {', '.join(changed)}")
    if not plan.entry.trains:
        _rows(training="none: entry.py has no `train`, so the entry is inference-only")
    for asset, found in inputs.checkpoints(plan):
        source = f"run {found.result.run_id}" if found else "which will be trained first"
        _rows(weights=f"{asset.entry}, {source}")
    for rows in filter(None, (plugin.announce(plan) for plugin in plugins.installed())):
        _rows(**rows)
    if usual := plan.overrides.by_device:
        _rows(defaults=f"{shlex.join(usual)}, from the entry's `by_device` or `by_task`")

    runtime = f"{plan.runtime.name} {plan.runtime.version or ''}".strip()
    if plan.why_local:
        runtime += f", because Docker cannot be used: {plan.why_local}"
    device = ", ".join(gpu.name for gpu in plan.gpus) or f"{system.cpu}, {system.cores} cores"
    if plan.ranks > 1:
        device += f", {plan.ranks} ranks"
    needed = inputs.to_download(plan)
    if not plan.runtime.is_built(plan.entry, plan.flavour):
        needed.append(f"the packages of its {plan.flavour or 'own'} environment, unless cached")
    downloads = ", ".join(needed) or "none"
    _rows(runtime=runtime, device=f"{plan.device} ({device})", downloads=downloads)
    if not has_result:
        return
    if plan.has_control_run(draft.task.official_data):
        _rows(audit="a control run comes first, and takes as long as one more run")
    reasons = rules.unranked_because(draft, plan.task, plan.entry.trains)
    can_rank = plan.settings.runs >= figures.SMALLEST_SET
    hope = "if the set is valid and passes the audit" if can_rank else _PROVISIONAL
    _rows(price=_price(draft), ranked=_refusal(reasons) or hope)


def log_tail(run: Run) -> None:
    if run.log_tail:
        console.say("The end of the entry's log:")
        console.say("\n".join(f"  | {line}" for line in run.log_tail), "dim")


def close(run: Run) -> None:
    result = run.result
    console.say(f"{result.entry.name}: {result.status}", _STYLES.get(result.status, "bold red"))
    rows = _figures(figures.of_run(result), result)
    if result.status != "reached" and (best := figures.best_quality(result)) is not None:
        rows[LABELS["train_seconds"].title] += f" (best {result.task.metric} {best:.4f})"
    if (inference := result.inference) and inference.latency_ms:
        quality = f"{result.task.metric} {inference.quality:.4f}"
        rows["latency"] = f"{inference.latency_ms.mean:.4g} ms at {quality}"
        if not inference.meets_target:
            rows["latency"] += ", below the target, so it does not count"
    if made := result.repackaging:
        files = f"{made.size_bytes / 1e6:,.1f} MB of {made.format}"
        rows["repackaging"] = f"{made.seconds:.1f} s off the clock, to {files}"
    if prepared := result.preparation:
        when = "in an earlier run" if prepared.cached else "off the clock"
        rows["prepared"] = f"{prepared.size_bytes / 1e6:.1f} MB in {prepared.seconds:.1f} s, {when}"
    if noted := notes.of([result]):
        rows["notes"] = "; ".join(noted)
    if not result.error:
        if result.audit:
            rows["audit"] = "failed" if any(judging.findings(result)) else "passed"
        alone = "provisional until its set is complete" if result.set_id else _PROVISIONAL
        if result.status == "missed":
            alone = "no: it missed the target"
        rows["ranked"] = _refusal(result.unranked_because) or alone
    _rows(**rows, result=_shown(run.folder / "result.json"))
    if result.error and result.training and result.training.curve:
        entry = run.plan.entry
        source = entry.folder if entry.folder.is_dir() else run.source  # a snapshot is a zip file
        name = entry.name if entry.is_reference else _shown(source)
        again = shlex.join(["dawnbench", "run", name, f"runtime={run.plan.runtime.name}"])
        folder = shlex.quote(_shown(run.folder))
        console.say(f"The checkpoints are kept. To score them: {again} checkpoint={folder}")
        if entry.resumes:
            console.say(f"To train on from the last: {again} resume={folder}")


def close_set(run_set: RunSet, done: Sequence[Result], path: Path) -> None:
    reached = f"{len(done) - figures.misses(done)} of {len(run_set.runs)} reached"
    title = f"{run_set.entry}: the set is {run_set.status}, {reached}"
    console.say(title, _STYLES.get(run_set.status, "bold"))
    rows = _figures(run_set.figures, done[0])
    if noted := notes.of(done):
        rows["notes"] = "; ".join(noted)
    small = run_set.status == "provisional" and all(result.ranked for result in done)
    own_price = done[0].system.price and instances.cost_unranked_because(done[0].system)
    yes = "yes, except for the costs" if own_price else "yes"
    rows["ranked"] = _PROVISIONAL if small else _refusal(run_set.unranked_because) or yes
    _rows(**rows, set=_shown(path))


def close_control(control: Control, metric: Metric, logs: Path | None = None) -> None:
    if finding := judging.of_control(control, metric):
        console.say(f"The entry fails the audit: {finding}.", "bold red")
    else:
        console.say(f"The control run passes: {notes.control(control)}.", "green")
    if logs:
        _rows(logs=_shown(logs))


def _refusal(reasons: Sequence[str]) -> str | None:
    return f"no: {'; '.join(reasons)}" if reasons else None


def _figures(counted: Figures, result: Result) -> dict[str, str]:
    own = " at your own price" if instances.cost_unranked_because(result.system) else ""
    forms = {"s": "{:,.3f} s", "ms": "{:.4g} ms", "$": "${:.4g}" + own}
    rows = {}
    for name, value in counted:
        title, unit = LABELS[name]
        lacking = "unknown (no price)" if unit == "$" and not result.system.price else "none"
        rows[title] = lacking if value is None else forms[unit].format(value)
    return rows


def _price(draft: Result) -> str:
    if (price := draft.system.price) is None:
        return "unknown; give instance= or price_per_hour= for the costs"
    if reason := instances.cost_unranked_because(draft.system):
        return f"${price.usd_per_hour:g} an hour; the costs will not rank, as {reason}"
    return f"${price.usd_per_hour:g} an hour, as of {price.as_of}"


def _shown(path: Path) -> str:
    with suppress(ValueError):
        path = path.relative_to(Path.cwd())
    return str(path)


def _rows(**rows: str) -> None:
    console.say("\n".join(f"  {name:<16}{value}" for name, value in rows.items()))
