"""The inference phase: every validation item once, alone, timed and scored by the host."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from dawnbench import console, figures
from dawnbench.data import datasets
from dawnbench.referee import serving
from dawnbench.referee.run import Run
from dawnbench.referee.serving import Server
from dawnbench.results import ROUND_TRIPS, Inference, RoundTrips
from dawnbench.tasks import Validation

FLOOR_TRIPS = 1000
WARM_UP_ITEMS = 50
WARM_UP_SECONDS = 10
PRESENTED_AHEAD = 100


def measure(run: Run, checkpoint: Path | None) -> None:
    task, validation = run.plan.task, run.dataset.validation
    made_up = datasets.smoke(task).validation
    order = serving.shuffled(len(validation.ids))
    predictions, nanoseconds = [], []
    with (
        console.activity(
            "Timing inference", len(order), live=not run.plan.settings.debug
        ) as activity,
        serving.server(run, "inference") as server,
    ):
        samples = list(_singly(server, made_up, range(len(made_up.ids))))
        server.round_trip(samples[0])  # the first one pays for imports
        floor = [server.round_trip(samples[0])[1] for _ in range(FLOOR_TRIPS)]
        server.session.doing = "loading for inference"
        load_seconds = server.load(checkpoint)
        server.session.doing = "answering single items"
        _warm_up(server, samples)
        for done, item in enumerate(_singly(server, validation, order)):
            (prediction,), taken = server.ask(item)
            predictions.append(prediction)
            nanoseconds.append(taken)
            activity.update(done)

    trips = RoundTrips(
        ids=[validation.ids[index] for index in order],
        predictions=predictions,
        nanoseconds=nanoseconds,
        first=validation.first_of_passage(order),
    )
    run.store(ROUND_TRIPS, trips.model_dump())

    quality = task.quality(predictions, [validation.truths[index] for index in order])
    latency = figures.latency(trips.nanoseconds, trips.first)
    run.result.inference = Inference(
        quality=quality,
        meets_target=quality >= run.plan.target,
        items=len(order),
        latency_ms=latency,
        floor_ms=fmean(floor) / 1e6,
        cost_usd_per_10k=figures.cost_per_10k(latency.mean, run.plan.price),
        load_seconds=load_seconds,
    )


def _singly(server: Server, validation: Validation, order: Sequence[int]) -> Iterator[Any]:
    """Batches of one. Many are decoded at a time, so that the entry does not idle after each."""
    for start in range(0, len(order), PRESENTED_AHEAD):
        items = server.present(validation.batch(order[start : start + PRESENTED_AHEAD]))
        yield from (items[index : index + 1] for index in range(len(items)))


def _warm_up(server: Server, samples: list[object]) -> None:
    enough = time.monotonic() + WARM_UP_SECONDS
    for count, sample in enumerate(samples[:WARM_UP_ITEMS], 1):
        server.ask(sample)
        if count >= 3 and time.monotonic() > enough:
            return
