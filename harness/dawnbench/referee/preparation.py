"""Calling an inference-only entry's `prepare`, off the clock and on training items only."""

import json
import random
import time
from pathlib import Path
from typing import Any

from dawnbench.entry import wire
from dawnbench.referee import checkpoints
from dawnbench.referee.run import Run
from dawnbench.referee.session import Session
from dawnbench.results.schema import Preparation
from dawnbench.system import UserError, console, paths, seals
from dawnbench.system.files import checksum_folder, digest

MAX_SAMPLE_BYTES = 2 * 2**30
SAMPLE_SEED = 0  # fixed, so that runs with different seeds share the cached output


def obtain(run: Run) -> Path:
    """Return the folder that `prepare` wrote, now or in an earlier run with the same inputs."""
    home = paths.cache("prepared") / f"{run.plan.task.name}-{_key(run)[:24]}"
    out, facts = seals.ensure_output(home, lambda out: _prepare(run, out))
    run.result.preparation = Preparation(**facts)
    run.save()
    return out


def _key(run: Run) -> str:
    """Hash all that the output may depend on. An inference engine may tune itself to the CPU."""
    plan, system = run.plan, run.result.system
    inputs = (
        run.result.harness_version,  # the harness chooses and decodes the sample
        plan.entry.source_hash,
        plan.config,
        run.inputs.environment.identity,
        {key: asset.record.sha256 for key, asset in run.inputs.assets.items()},
        run.inputs.dataset.fingerprint,
        plan.settings.limits.setup_seconds,
        (system.cpu, system.cores, system.driver, [gpu.name for gpu in plan.gpus[:1]]),
    )
    return digest(json.dumps(inputs))


def _sample(run: Run) -> tuple[Any, list[Any]]:
    plan = run.plan

    def choose(size: int) -> list[int]:
        return random.Random(SAMPLE_SEED).sample(range(size), min(plan.training_items, size))

    items, truths = plan.task.sample(run.inputs.dataset.train, choose)
    present = plan.task.presenter(plan.config)
    if (fitting := MAX_SAMPLE_BYTES // getattr(present(items[:1]), "nbytes", 1)) < len(items):
        raise UserError(
            f"training_items={plan.training_items} is over {MAX_SAMPLE_BYTES >> 30} GiB of "
            f"images. At this size, {fitting:,} fit."
        )
    return present(items), truths


def _prepare(run: Run, target: Path) -> Preparation:
    items, truths = _sample(run)
    live, locate = not run.plan.settings.debug, run.inputs.environment.locate
    with (
        console.activity(f"Preparing {run.plan.entry.name}, off the clock", live=live) as activity,
        Session(run, "preparation") as session,
    ):
        session.on_tick = lambda: activity.update(note="in `prepare`")
        empty, out = session.mount("saved"), session.mount("out", writable=True)
        began = time.monotonic()
        session.launch([empty, out], "setup_seconds")
        session.doing = "preparing"
        request = {"op": "prepare", "folder": locate(empty), "out": locate(out), "truths": truths}
        session.send(request)
        session.channels[0].send(wire.encode_batch(items))
        session.take_report(session.expect("prepared"))
        seconds = time.monotonic() - began
        session.finish()
        checkpoints.Copier(run.plan.task.rules.checkpoints).copy(out.path, target)
    return Preparation(
        seconds=seconds,
        training_items=len(truths),
        size_bytes=sum(path.stat().st_size for path in target.rglob("*") if path.is_file()),
        sha256=checksum_folder(target),
    )
