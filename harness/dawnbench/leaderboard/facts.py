"""The labelled facts on a result's page. An unknown fact is left out."""

import json
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from dawnbench.render import wording
from dawnbench.results import Result, figures, notes, schema

_LONGEST_KEY = 200


def reproduce_command(path: str) -> str:
    # Both the shell and make expand a dollar sign, so it is escaped for each.
    return f"make reproduce RESULT={shlex.quote(path.replace('$', '$$'))}"


def sections(result: Result, measured: bool) -> dict[str, dict[str, str]]:
    """A set's page passes `measured=False`, to show only what all its runs have in common."""
    limits = {"time_limit": result.conditions.time_limit} | result.conditions.limits
    all_facts = {
        "Training": _training(result) if measured else {},
        "Repackaging": _repackaging(result.repackaging) if result.repackaging else {},
        "Preparation": _preparation(result.preparation) if measured and result.preparation else {},
        "Inference": _inference(result.inference) if measured and result.inference else {},
        "Audit": _audit(result.audit, measured) if result.audit else {},
        "Limits": {name: _if_known(value, wording.number) for name, value in limits.items()},
        "System": _system(result) | (_usage(result) if measured else {}),
        "Entry": _entry(result) | ({"seed": result.entry.seed} if measured else {}),
        "Config": _flat(result.entry.config),
        "Packages": result.entry.packages,
    }
    return {
        title: known
        for title, facts in all_facts.items()
        if (known := {name: str(value) for name, value in facts.items() if value not in (None, "")})
    }


def _if_known(value: Any, form: Callable[[Any], str]) -> str | None:
    return None if value is None else form(value)


def _training(result: Result) -> dict[str, Any]:
    if not (training := result.training):
        return {}
    return {
        "best quality": _if_known(figures.best_quality(result), wording.number),
        "checkpoints": len(training.curve),
        "added for loading and answering": _if_known(training.added_seconds, wording.duration),
        "set-up, off the clock": _if_known(training.setup_seconds, wording.duration),
        "clock at the end": _if_known(training.wall_seconds, wording.duration),
        "energy to target": _if_known(training.energy_joules, "{:,.0f} J".format),
    }


def _repackaging(made: schema.Repackaging) -> dict[str, Any]:
    return {
        "format": made.format,
        "time, off the clock": wording.duration(made.seconds),
        "size": f"{made.size_bytes / 1e6:,.1f} MB",
    }


def _preparation(preparation: schema.Preparation) -> dict[str, Any]:
    return {
        "time, off the clock": wording.duration(preparation.seconds),
        "training items": preparation.training_items,
        "output": f"{preparation.size_bytes / 1e6:,.1f} MB",
    }


def _inference(inference: schema.Inference) -> dict[str, Any]:
    missed = ", short of the target, so the latency does not count"
    latency = inference.latency_ms.model_dump() if inference.latency_ms else {}
    times = {name: latency.get(name) for name in ("mean", "p50", "p90", "p99")}
    times["floor"] = inference.floor_ms
    return {
        "quality": wording.number(inference.quality) + ("" if inference.meets_target else missed),
        "items": inference.items,
        **{name: _if_known(value, wording.milliseconds) for name, value in times.items()},
    }


def _audit(audit: schema.Audit, measured: bool) -> dict[str, Any]:
    def change(pairs: schema.Paired) -> str:
        return f"{wording.number(pairs.before)} to {wording.number(pairs.after)}"

    facts = {"control run": _if_known(audit.control, notes.control)}
    if audit.control:
        facts["its clock at the end"] = _if_known(audit.control.wall_seconds, wording.duration)
    if not measured:
        return facts
    for made in audit.confirmations:
        took = wording.duration(made.load_seconds + made.answer_seconds)
        facts[f"checkpoint {made.index + 1}, again"] = (
            f"{wording.number(made.quality)} in {took}, warmed on {made.warmed_on}"
        )
    facts["batches to single items"] = _if_known(audit.served, change)
    if altered := audit.altered:
        facts[f"{altered.items:,} items to altered"] = (
            f"{change(altered)}; {altered.slower:,} slower, {altered.faster:,} faster"
        )
    return facts


def _system(result: Result) -> dict[str, Any]:
    system, price = result.system, result.system.price
    return {
        "hardware": result.hardware,
        "CPU": system.cpu,
        "cores": system.cores,
        "CPU quota": _if_known(system.cpu_quota, "{:g} cores".format),
        "memory": _if_known(system.memory_bytes, wording.gibibytes),
        "driver": system.driver,
        "operating system": system.os,
        "runtime": " ".join(filter(None, [system.runtime, system.runtime_version])),
        "price": price and f"{wording.dollars(price.usd_per_hour)} an hour",
        "price source": price and price.source,
        "price date": price and price.as_of,
    }


def _usage(result: Result) -> dict[str, Any]:
    usage = result.system.usage
    return {
        "peak memory": _if_known(usage.peak_memory_bytes, wording.gibibytes),
        "peak GPU memory": _if_known(usage.peak_gpu_memory_bytes, wording.gibibytes),
        "CPU use": _if_known(usage.cpu_percent, "{:.0f}% of one core".format),
        "GPU use": _if_known(usage.gpu_percent, "{:.0f}%".format),
        "other GPU processes": result.system.other_gpu_processes,
    }


def _entry(result: Result) -> dict[str, Any]:
    entry, report = result.entry, result.self_reported
    return {
        "author": report and report.author,
        "code": report and report.code_url,
        "framework": entry.framework,
        "overrides": shlex.join(entry.overrides),
        "assets": ", ".join(map(str, entry.assets)),
        "source hash": entry.source_hash,
        "git commit": entry.git_commit,
        "base image": entry.base_image,
        "data fingerprint": result.task.data_fingerprint,
        "harness": result.harness_version,
        "rules": None if report else f"version {result.rules}",
    }


def _flat(config: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Flatten a config to the keys that overrides use, such as `optimizer.lr`."""
    flat: dict[str, str] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value and len(prefix) < _LONGEST_KEY:
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = json.dumps(value, ensure_ascii=False)
    return flat
