"""The process that runs a loader for the host: it converts a split, or draws epochs of it."""

import base64
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dawnbench.entry.__main__ import main, packages
from dawnbench.entry.link import Link


class EpochRunner:
    """Draws one rank's epochs. The host measures the time, from when each message arrives."""

    def __init__(self, link: Link, adapter: Any, job: Any, device: str | None) -> None:
        self._link, self._job, self._adapter = link, job, adapter
        side = job.size if job.split.images is None else job.split.images.shape[1]
        self._shape = (side, side, 3)
        self._epochs: Iterator[Any] | None = None
        self._step: Callable[[Any, Any], None] | None = None
        if device:
            from dawnbench.loaders.worker.consumer import training_step

            classes = int(job.split.labels.max()) + 1
            self._step = training_step((job.batch_size, *self._shape), classes, device)

    def _epoch(self) -> Iterator[tuple[Any, Any]]:
        self._epochs = self._epochs or self._adapter.epochs(self._job)
        for batch in next(self._epochs):
            images = np.asarray(batch.images)
            if images.dtype != np.uint8 or images.shape[1:] != self._shape:
                raise TypeError(
                    f"a batch is {images.dtype} {images.shape}, not uint8 {self._shape}"
                )
            yield images, batch

    def show(self, first: int, wanted: list[int]) -> None:
        """Draw an epoch for the check. Send all ids and labels, and the first and wanted images."""
        ids: list[int] = []
        labels: list[int] = []
        sizes: list[int] = []
        chosen = set(wanted)
        for images, batch in self._epoch():
            if not sizes:
                self._link.send({"op": "first"})
            own = np.ravel(batch.ids).tolist()
            for position, (image, id_) in enumerate(zip(images, own, strict=True), len(ids)):
                if position < first or id_ in chosen:
                    pixels = base64.b64encode(image.tobytes()).decode()
                    self._link.send({"op": "image", "id": id_, "pixels": pixels})
            ids += own
            labels += np.ravel(batch.labels).tolist()
            sizes.append(len(images))
        self._link.send({"op": "shown", "ids": ids, "labels": labels, "sizes": sizes})

    def run(self, laps: list[float]) -> None:
        """Run laps back to back. A lap draws whole epochs until its seconds have passed."""
        for seconds in laps:
            began, epochs, samples = time.monotonic(), 0, 0
            while not epochs or not self._agreed(time.monotonic() - began >= seconds):
                for images, batch in self._epoch():
                    samples += len(images)
                    if self._step:
                        self._step(images, np.ravel(batch.labels))
                epochs += 1
            self._link.send({"op": "lap", "epochs": epochs, "samples": samples})

    def _agreed(self, is_over: bool) -> bool:
        """Ranks wait for each other after an epoch, as they would in training."""
        if self._job.world_size == 1:
            return is_over
        import torch

        torch.distributed.all_reduce(votes := torch.tensor([int(is_over)]))
        return bool(votes)


def serve(link: Link) -> None:
    setup = link.receive()
    sys.path.insert(0, setup["source"])
    ranks, rank = setup["ranks"], 0
    if ranks > 1:
        import torch

        torch.distributed.init_process_group("gloo")
        rank = int(os.environ["RANK"])
    contract = importlib.import_module("_loaders.job")
    adapter = importlib.import_module(f"_loaders.{setup['name']}")
    split = contract.Split.read(Path(setup["split"]))
    link.send({"op": "ready", "packages": packages()})
    while True:
        match link.receive():
            case {"op": "convert", "out": out}:
                why = adapter.convert(split, Path(out))
                link.send({"op": "converted", "declined": why if isinstance(why, str) else None})
            case {"op": "open", "job": values, "device": device}:
                job = contract.Job(split, rank=rank, world_size=ranks, **values)
                runner = EpochRunner(link, adapter, job, device)
                link.send({"op": "opened"})
            case {"op": "show", "first": first, "wanted": wanted}:
                runner.show(first, wanted)
            case {"op": "run", "laps": laps}:
                runner.run(laps)
            case _:
                return


if __name__ == "__main__":
    main(serve)
