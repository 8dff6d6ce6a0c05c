"""The training phase: the referee opens the data, holds the clock and stamps the checkpoints."""

import json
import math
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TextIO

from dawnbench.machine.monitor import Monitor
from dawnbench.referee import checkpoints
from dawnbench.referee.run import Run, TrainingOptions
from dawnbench.referee.session import Session
from dawnbench.results.schema import CurvePoint
from dawnbench.runtimes import Mount
from dawnbench.runtimes.channel import Channel
from dawnbench.runtimes.worker import Overdue, Stopped
from dawnbench.system import EntryError, console


def train(
    run: Run,
    on_checkpoint: Callable[[int], None] = lambda index: None,
    stop: threading.Event | None = None,
) -> None:
    """Run the entry's `train` until it returns, the time limit passes or `stop` is set."""
    options = TrainingOptions({"train": run.other_split or run.inputs.dataset.train})
    output = Mount("output", run.folder / "output", writable=True)
    with ExitStack() as stack:
        for hook in run.inputs.training_hooks:
            stack.enter_context(hook(run, options))
        output.path.mkdir()
        stack.callback(checkpoints.reclaim, output.path)
        with suppress(Stopped), Session(run, "training", stop) as session:
            _Clock(run, session, options, output, on_checkpoint).referee()


def train_to_a_checkpoint(run: Run) -> None:
    enough = threading.Event()
    train(run, lambda _: enough.set(), enough)


class _Clock:
    def __init__(
        self,
        run: Run,
        session: Session,
        options: TrainingOptions,
        output: Mount,
        on_checkpoint: Callable[[int], None],
    ) -> None:
        self._run, self._session, self._output = run, session, output
        self._options, self._on_checkpoint = options, on_checkpoint
        self._copier = checkpoints.Copier(run.plan.task.rules.checkpoints, len(run.curve))
        self._staging = session.mount("checkpoint", writable=True)
        # The data is mounted under a folder that nobody may enter. Without capabilities not even
        # root can, nor change the mode of a read-only mount: only the host opens this gate.
        self._gate = session.mount("data")
        self._data = {name: Mount(f"data/{name}", path) for name, path in options.data.items()}
        for name in self._data:
            (self._gate.path / name).mkdir()
        self._gate.path.chmod(0o000)
        self._launched = time.monotonic()
        self._started: float | None = None
        # A resumed run's clock and energy go on from its last checkpoint.
        self._carried = (run.curve or [CurvePoint(epoch=0, seconds=0, energy_joules=0)])[-1]
        self._resumed = [Mount("resume", run.checkpoint(len(run.curve) - 1))] if run.curve else []
        self._waiting: dict[Channel, Any] = {}
        self._logged = 0
        self._values: dict[str, float] = {}

    def referee(self) -> None:
        run, session, options = self._run, self._session, self._options
        title = f"{run.purpose}: training" if run.purpose else "Training"
        with ExitStack() as stack:
            live = not run.plan.settings.debug
            self._activity = stack.enter_context(console.activity(title, live=live))
            session.on_tick = self._show
            journal = stack.enter_context(run.log_path("log.jsonl").open("a", buffering=1))
            mounts = [self._gate, *self._data.values(), self._staging, self._output]
            mounts += (*self._resumed, *options.mounts)
            session.launch(
                mounts, "setup_seconds", packages=options.packages, wrapper=options.wrapper
            )
            self._monitor = Monitor(session.process.pid, run.plan.gpus, run.result.system)
            stack.callback(self._end)
            session.doing = "setting up"
            session.send(
                {
                    "op": "train",
                    "seed": run.result.entry.seed,
                    "world_size": run.plan.ranks,
                    "device_count": run.plan.settings.device_count // run.plan.ranks,
                    "resume_from": next(map(run.inputs.environment.locate, self._resumed), None),
                    "time_limit": run.plan.time_limit,
                    "output": run.inputs.environment.locate(self._output),
                    "staging": run.inputs.environment.locate(self._staging),
                    "decorators": options.decorators,
                }
            )
            try:
                while self._handle(*session.receive(), journal):
                    session.tick()
            except Overdue:
                if self._started is None or not run.curve:
                    raise
                console.say(f"time_limit={run.plan.time_limit:g} has passed: training is ended.")
                return
        if not (run.curve or options.may_end_early):
            raise EntryError("returned from train without taking a checkpoint")
        session.finish(options.exit_seconds)

    def _handle(self, rank: Channel, message: Any, journal: TextIO) -> bool:
        """Act on one message; False once `train` has returned."""
        match message:
            case {"op": "log", "values": dict(values)}:
                self._log(values, journal)
                return True
        # Any other message is acted on once every rank has sent it.
        if isinstance(message, dict) and message.get("op") in ("start", "done"):
            self._session.take_report(message)
            message = {"op": message["op"]}  # ranks may have imported different frameworks
        if other := [asked for asked in self._waiting.values() if asked != message]:
            raise EntryError(f"had one rank send {other[0]!r:.80} and another {message!r:.80}")
        self._waiting[rank] = message
        if len(self._waiting) < len(self._session.channels):
            return True
        self._waiting.clear()
        match message:
            case {"op": "start"} if self._started is None:
                self._start()
            case {"op": "checkpoint", "folder": int(number), "epoch": float(epoch)}:
                self._stamp(number, epoch)
            case {"op": "checkpoint", "folder": int(number), "epoch": None}:
                self._stamp(number, (self._run.curve[-1].epoch if self._run.curve else 0) + 1)
            case {"op": "done"}:
                return False
            case _:
                raise EntryError(f"sent {message!r:.80}, which the contract does not allow here")
        return True

    def _seconds(self) -> float | None:
        return None if self._started is None else time.monotonic() - self._started

    def _start(self) -> None:
        run, session = self._run, self._session
        self._monitor.start()
        now = time.monotonic()
        self._started = now - self._carried.seconds
        self._gate.path.chmod(0o555)
        places = {key: run.inputs.environment.locate(mount) for key, mount in self._data.items()}
        session.send({**places, "seconds": self._carried.seconds})
        limit = run.plan.time_limit
        overdue = f"hung or was too slow: it had no checkpoint when time_limit={limit:g} passed"
        session.set_deadline(self._started + limit, overdue)
        session.doing = "training"
        run.training.setup_seconds = now - self._launched

    def _stamp(self, number: int, epoch: float) -> None:
        run = self._run
        if self._started is None:
            raise EntryError("took a checkpoint before run.start()")
        if not 0 <= epoch < math.inf:
            raise EntryError(f"gave {epoch} as a checkpoint's epoch")
        index = len(run.curve)
        try:
            with self._copier.taking(self._staging.path / str(number), run.checkpoint(index)):
                seconds = time.monotonic() - self._started
                if seconds <= run.plan.time_limit:  # otherwise the next tick ends the training
                    run.curve.append(point := CurvePoint(epoch=epoch, seconds=seconds))
                    self._session.send({})
                    before, joules = self._carried.energy_joules, self._monitor.energy.joules()
                    earlier = run.plan.previous or run.result
                    alike = earlier.system.energy_of == run.result.system.energy_of
                    if alike and before is not None and joules is not None:
                        point.energy_joules = before + joules
        finally:
            if run.curve[index:] and run.checkpoint(index).exists():
                run.save()
                self._on_checkpoint(index)
            else:
                del run.curve[index:]
                shutil.rmtree(run.checkpoint(index), ignore_errors=True)

    def _log(self, values: dict[str, Any], journal: TextIO) -> None:
        if not all(type(value) is float for value in values.values()):
            raise EntryError("logged something other than numbers")
        finite = {name: value if math.isfinite(value) else None for name, value in values.items()}
        self._logged += journal.write(json.dumps(finite | {"seconds": self._seconds()}) + "\n")
        if self._logged > (limit := self._run.plan.settings.limits.log_mib) * 2**20:
            raise EntryError(f"logged over limits.log_mib={limit:g}")
        if not values.get("rank"):
            self._values = values

    def _show(self) -> None:
        if not self._activity.due:
            return
        if (seconds := self._seconds()) is None:
            self._activity.update(note="setting up")
            return
        values = " ".join(f"{name}={value:.6g}" for name, value in self._values.items())
        taken = len(self._run.curve)
        self._activity.update(note=f"{seconds:.0f} s, {taken} checkpoints {values:.200}")

    def _end(self) -> None:
        self._run.training.wall_seconds = self._seconds()
        self._monitor.finish()
