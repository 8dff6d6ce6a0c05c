"""One process of an entry, from launch to removal, and the referee's conversation with it."""

import math
import select
import shutil
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dawnbench import interrupts, paths
from dawnbench.entry import wire
from dawnbench.errors import EntryError, UserError
from dawnbench.machine import description
from dawnbench.referee import checkpoints
from dawnbench.referee.channel import TICK_SECONDS, Channel, Closed, parse
from dawnbench.referee.logs import Log, Show
from dawnbench.referee.run import Run
from dawnbench.runtimes import Launch, Mount, Process

VARIABLES = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONFAULTHANDLER": "1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}
EXIT_SECONDS = 10


class Overdue(EntryError):
    """A deadline has passed."""


class Stopped(Exception):
    """The referee needs nothing more from this process."""


class Session:
    """A context manager. An EntryError raised inside finishes 'While `doing`, the entry ...'."""

    process: Process

    def __init__(self, run: Run, role: str, stop: threading.Event | None = None) -> None:
        self.run = run
        self.doing = f"starting for {role}"
        self.on_tick: Callable[[], None] = lambda: None
        self._role, self._stop = role, stop
        self._deadline, self._overdue = math.inf, ""
        self._stack = ExitStack()
        self.channels: list[Channel] = []
        """One for each rank."""
        # Scoring and inference are one process on one GPU, however many trained.
        self._ranks = run.plan.ranks if role == "training" else 1
        self._cards = run.plan.cards if role == "training" else run.plan.cards[:1]

    def __enter__(self) -> "Session":
        settings = self.run.plan.settings
        talks = self._role in ("training", "preparation") and not self.run.rehearsal
        show: Show = "lines" if talks else "nothing"
        self.log = Log(
            self.run.log_path(f"{self._role}.log"),
            settings.limits.log_mib * 2**20,
            "raw" if settings.debug else show,
        )
        self._stack.callback(self.log.close)
        self._folder = self._stack.enter_context(checkpoints.scratch_folder())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with interrupts.deferred():
            with self._stack:
                if isinstance(error, Closed):
                    self.process.ended.wait(EXIT_SECONDS)
                    error = EntryError(self.process.cause())
            if error is None or isinstance(error, Stopped):
                self.log.show(now=True)
            else:
                self.run.log_tail = self.log.tail()
        if isinstance(error, EntryError):
            raise EntryError(f"While {self.doing}, the entry {error}") from None

    def mount(self, name: str, writable: bool = False) -> Mount:
        """A new, empty folder that lasts as long as this session."""
        (self._folder / name).mkdir()
        return Mount(name, self._folder / name, writable)

    def allow(self, limit: str) -> None:
        """Set the deadline to one of the `limits`, from now."""
        settings = self.run.plan.settings
        seconds = math.inf if settings.debug else getattr(settings.limits, limit)
        self.set_deadline(
            time.monotonic() + seconds, f"hung or took over limits.{limit}={seconds:g}"
        )

    def set_deadline(self, deadline: float, overdue: str) -> None:
        self._deadline, self._overdue = deadline, overdue

    def tick(self) -> None:
        """Keep the display going, and raise if the wait should end."""
        self.log.show()
        self.on_tick()
        if self.log.overflowed:
            raise EntryError(f"wrote over limits.log_mib={self.run.plan.settings.limits.log_mib:g}")
        if self._stop and self._stop.is_set():
            raise Stopped
        if time.monotonic() > self._deadline:
            raise Overdue(self._overdue)

    def send(self, message: dict[str, Any]) -> None:
        """To every rank."""
        for channel in self.channels:
            channel.send(wire.encode(message))

    def receive(self) -> tuple[Channel, Any]:
        """The next message from any rank, and where it came from."""
        while True:
            ready = [channel for channel in self.channels if channel.has_unread]
            if ready := ready or select.select(self.channels, [], [], TICK_SECONDS)[0]:
                return ready[0], self.read(ready[0].receive())
            self.tick()

    def read(self, body: bytearray) -> Any:
        match message := parse(body):
            case {"op": "error", "message": str(text)}:
                self.process.ended.wait(2)  # for the traceback
                raise EntryError(f"raised {text[:1000]}")
        return message

    def expect(self, op: str) -> dict[str, Any]:
        if not isinstance(message := self.receive()[1], dict) or message.get("op") != op:
            raise EntryError(f"sent {message!r:.80} where '{op}' was due")
        return message

    def finish(self, seconds: float = EXIT_SECONDS) -> None:
        """Let the process exit by itself, so that files which it still has open are complete."""
        with suppress(Closed):
            self.send({"op": "exit"})
        self.process.ended.wait(seconds)

    def launch(self, mounts: Sequence[Mount], limit: str, wrapper: Sequence[str] = ()) -> None:
        """Start the process and have it import the entry, under the named limit."""
        run, plan, stack = self.run, self.run.plan, self._stack
        locate = run.environment.locate
        # Only dawnbench.entry is mounted: the rest of the package holds the digits' labels.
        library = self.mount("library")
        shutil.copytree(paths.PACKAGE / "entry", library.path / "dawnbench" / "entry")
        (library.path / "dawnbench" / "__init__.py").touch()
        # A socket's path must be short, wherever the cache is.
        meeting = Mount("socket", Path(stack.enter_context(TemporaryDirectory(dir="/tmp"))))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(meeting.path / "referee"))
        listener.listen()
        source = Mount("source", run.source)
        assets = {
            key: Mount(f"assets/{key}/{held.path.name}", held.path)
            for key, held in run.assets.items()
        }
        launcher, variables = _torchrun(self._ranks) if self._ranks > 1 else ([], {})
        launch = Launch(
            arguments=[*wrapper, *launcher, "-m", "dawnbench.entry", f"{locate(meeting)}/referee"],
            variables=VARIABLES | variables | {"PYTHONPATH": locate(library)},
            mounts=[library, meeting, source, *assets.values(), *mounts],
            work=self.mount("work", writable=True),
            scratch=self.mount("scratch").path,
            cards=self._cards,
            limits=plan.settings.limits,
            on_output=self.log.add,
            interactive=plan.settings.debug,
        )
        self.allow(limit)
        with interrupts.deferred():
            self.process = run.environment.launch(launch)
            stack.callback(self.process.stop)
        for _ in range(self._ranks):
            self.channels.append(Channel(stack.enter_context(self._accept(listener)), self.tick))
        self.send(
            {
                "source": locate(source),
                "functions": plan.entry.functions,
                "config": plan.config,
                "device": plan.device,
                "assets": {key: locate(mount) for key, mount in assets.items()},
                "list_packages": not run.result.entry.packages,
            }
        )
        for _ in self.channels:
            self._take_greeting(self.expect("ready"))

    def _accept(self, listener: socket.socket) -> socket.socket:
        listener.settimeout(TICK_SECONDS)
        while True:
            with suppress(TimeoutError):
                return listener.accept()[0]
            if self.process.ended.is_set():
                raise Closed
            self.tick()

    def _take_greeting(self, greeting: dict[str, Any]) -> None:
        if isinstance(packages := greeting.get("packages"), dict):
            listed = list(packages.items())[:2000]
            self.run.result.entry.packages = {name[:200]: f"{v!s:.200}" for name, v in listed}
        self.confirm_gpu(greeting)

    def confirm_gpu(self, message: dict[str, Any]) -> None:
        """Asked again at `start` and after `load`, since the framework may be imported late."""
        if self._cards and message.get("gpus") != len(self._cards):
            raise UserError(
                f"The run asked for gpus={len(self._cards)}, but the entry's process can use "
                f"{message.get('gpus') or 'none'!s:.20}. Run `dawnbench doctor`, or use device=cpu."
            )


def _torchrun(ranks: int) -> tuple[list[str], dict[str, str]]:
    """Python's arguments and variables for starting the ranks, which talk over loopback."""
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    variables = {
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": str(max(description.cores() // ranks, 1)),
    }
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *meeting], variables
