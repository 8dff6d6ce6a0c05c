"""A server is an entry's process that loads checkpoints and answers items."""

import random
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from dawnbench.entry import wire
from dawnbench.referee.run import Run
from dawnbench.referee.session import Session
from dawnbench.runtimes.channel import Message
from dawnbench.system import EntryError


class Server:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._task = session.run.plan.task
        self.present = self._task.presenter(session.run.plan.config)
        self._shelf = session.mount("saved")
        self._unseen = session.mount("unseen").path / "checkpoint"  # this folder is not mounted
        self._loads = 0
        session.launch([self._shelf], "load_seconds")
        session.channels[0].takes_arrays = self._task.reduce is not None

    def load(self, checkpoint: Path | None) -> float:
        """Have the entry load a checkpoint, and return the seconds that it took.

        The checkpoint's folder appears only as the timer starts, so that no thread of the entry can
        read it while it is being copied.
        """
        session = self.session
        shutil.rmtree(self._shelf.path / str(self._loads), ignore_errors=True)
        self._loads += 1
        folder = self._shelf.path / str(self._loads)
        if checkpoint:
            shutil.copytree(checkpoint, self._unseen)
        else:
            self._unseen.mkdir()
        session.allow("load_seconds")
        began = time.monotonic()
        self._unseen.rename(folder)
        where = f"{session.run.inputs.environment.locate(self._shelf)}/{folder.name}"
        session.send({"op": "load", "folder": where})
        session.take_report(session.expect("loaded"))
        return time.monotonic() - began

    def ask(self, items: Any, truths: Sequence[Any]) -> tuple[list[Any], int]:
        """One checked prediction per item, and the nanoseconds of the round trip."""
        received, nanoseconds = self.round_trip(items)
        answer = self.session.read(received)
        kind, wanted = (np.ndarray, "an array") if self._task.reduce else (list, "a list")
        if not isinstance(answer, kind):
            raise EntryError(f"returned {answer!r:.80}, not {wanted} with one prediction per item")
        if len(answer := cast(Any, answer)) != len(items):
            raise EntryError(f"returned {len(answer)} predictions for {len(items)} items")
        try:
            answer = list(self._task.reduce(answer, truths)) if self._task.reduce else answer
        except ValueError as error:
            raise EntryError(f"returned an array of {answer.shape}, which {error}") from None
        for position, prediction in enumerate(answer):
            try:
                answer[position] = self._task.check(prediction)
            except ValueError as error:
                shown = "NaN" if prediction != prediction else repr(prediction)
                raise EntryError(f"returned the prediction {shown:.80}, which {error}") from None
        return answer, nanoseconds

    def round_trip(self, items: Any) -> tuple[Message, int]:
        """Send a batch and time the answer. The host's own encoding and decoding are not timed."""
        channel, encoded = self.session.channels[0], wire.encode_batch(items)
        self.session.allow("answer_seconds")
        self.session.tick()
        began = time.perf_counter_ns()
        received = channel.exchange(encoded)
        return received, time.perf_counter_ns() - began


@contextmanager
def server(run: Run, role: str, stop: threading.Event | None = None) -> Iterator[Server]:
    with Session(run, role, stop) as session:
        yield Server(session)


def shuffled(count: int, secret: str | None = None) -> list[int]:
    """Shuffle without the run's seed, which the entry knows."""
    return random.Random(secret).sample(range(count), count)
