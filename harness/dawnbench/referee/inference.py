"""The inference phase: every validation item once, alone, timed and scored by the host."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from dawnbench.referee import serving
from dawnbench.referee.audit import evidence, twins
from dawnbench.referee.audit.twins import Request
from dawnbench.referee.run import Run
from dawnbench.referee.serving import Server
from dawnbench.results import figures
from dawnbench.results.schema import EVIDENCE, ROUND_TRIPS, Inference, RoundTrips
from dawnbench.system import console
from dawnbench.tasks import Validation

FLOOR_TRIPS = 1000
WARM_UP_ITEMS = 50
WARM_UP_SECONDS = 10
PRESENTED_AHEAD = 100


def measure(run: Run, checkpoint: Path | None) -> None:
    task, validation, audit = run.plan.task, run.validation, run.result.audit
    order = serving.shuffled(len(validation.ids))
    chosen = twins.sample(validation, order) if audit and task.rules.audit.alter else set()
    first, live = validation.first_of_passage(order), not run.plan.settings.debug
    trips = RoundTrips(ids=[], predictions=[], nanoseconds=[], first=first)
    altered = RoundTrips(ids=[], predictions=[], nanoseconds=[], first=None)
    with (
        console.activity("Timing inference", len(order), live) as activity,
        serving.server(run, "inference") as server,
    ):
        made_up = run.inputs.made_up.validation
        samples = [r.batch for r in _singly(server, made_up, range(len(made_up.ids)), set())]
        server.round_trip(samples[0])  # the first trip is slow, as it imports NumPy
        floor = [server.round_trip(samples[0])[1] for _ in range(FLOOR_TRIPS)]
        server.session.doing = "loading for inference"
        load_seconds = server.load(checkpoint)
        server.session.doing = "answering single items"
        _warm_up(server, samples, made_up.truths)
        for request in _singly(server, validation, order, chosen):
            (prediction,), taken = server.ask(request.batch, [validation.truths[request.position]])
            kept = altered if request.is_twin else trips
            kept.ids.append(validation.ids[request.position])
            kept.predictions.append(prediction)
            kept.nanoseconds.append(taken)
            activity.update(len(trips.ids))

    run.store(ROUND_TRIPS, trips.model_dump())
    if audit:
        if run.evidence.confirmed and figures.confirmation(run.result):
            audit.served = evidence.served(task, validation, run.evidence.confirmed, trips)
        if chosen:
            run.evidence.altered = altered
            audit.altered = evidence.altered(task, validation, trips, altered)
        run.store(EVIDENCE, run.evidence.model_dump())

    quality = task.quality(trips.predictions, [validation.truths[index] for index in order])
    latency = figures.latency(trips.nanoseconds, trips.first)
    run.result.inference = Inference(
        quality=quality,
        meets_target=run.plan.target.is_met(quality),
        items=len(order),
        latency_ms=latency,
        floor_ms=fmean(floor) / 1e6,
        cost_usd_per_10k=figures.cost_per_10k(latency.mean, run.plan.price),
        load_seconds=load_seconds,
    )


def _singly(
    server: Server, validation: Validation, order: Sequence[int], chosen: set[int]
) -> Iterator[Request]:
    """Yield batches of one item, decoded many at a time so that the entry does not idle."""
    for start in range(0, len(order), PRESENTED_AHEAD):
        positions = order[start : start + PRESENTED_AHEAD]
        items = server.present(validation.batch(positions))
        originals = [Request(position, items[n : n + 1]) for n, position in enumerate(positions)]
        yield from twins.mixed_in(server.session.run.plan.task, originals, chosen)


def _warm_up(server: Server, samples: list[object], truths: Sequence[object]) -> None:
    enough = time.monotonic() + WARM_UP_SECONDS
    for count, sample in enumerate(samples[:WARM_UP_ITEMS], 1):
        server.ask(sample, [truths[count - 1]])
        if count >= 3 and time.monotonic() > enough:
            return
