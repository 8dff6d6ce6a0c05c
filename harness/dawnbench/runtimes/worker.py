"""A worker is a process that runs untrusted code: the host launches, messages and removes it."""

import math
import select
import shutil
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from dawnbench.config.settings import Settings
from dawnbench.entry import wire
from dawnbench.machine import description
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes import scratch
from dawnbench.runtimes.base import Environment, Launch, Mount, Process
from dawnbench.runtimes.channel import TICK_SECONDS, Channel, Closed, Message, parse, printable
from dawnbench.runtimes.logs import Log
from dawnbench.runtimes.watchdog import Watchdog
from dawnbench.system import EntryError, UserError, interrupts, paths

VARIABLES = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONFAULTHANDLER": "1",
    # TensorFlow and JAX would take most of a GPU's memory at once, which hides their peak.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
EXIT_SECONDS = 10
NO_MORE_PROCESSES = ("can't start new thread", "BlockingIOError: [Errno 11]")


class Overdue(EntryError):
    """A deadline has passed."""


class WorkerError(EntryError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Stopped(Exception):
    """The referee needs nothing more from this process."""


Self = TypeVar("Self", bound="Worker")


class Worker:
    """A context manager, which removes the process and its folders at the end of the block.

    An EntryError in the block gets a subject: "returned NaN" becomes "While scoring, the entry
    returned NaN", from `doing` and `who`.
    """

    process: Process
    who = "the entry"
    shows_output = False
    stop: threading.Event | None = None

    def __init__(self, environment: Environment, settings: Settings, log_path: Path) -> None:
        self.environment, self._settings, self._log_path = environment, settings, log_path
        self.doing = "starting"
        self.on_tick: Callable[[], None] = lambda: None
        self._deadline, self._overdue = math.inf, ""
        self._stack = ExitStack()
        self._watchdog: Watchdog | None = None
        self.channels: list[Channel] = []  # one for each rank

    def __enter__(self: Self) -> Self:
        self.log = Log(self._log_path, self._settings, self.shows_output)
        self._stack.callback(self.log.close)
        self._stack.callback(self._release)
        self._folder = self._stack.enter_context(scratch.new())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with interrupts.deferred():
            with self._stack:
                if isinstance(error, Closed | EntryError):
                    error = self._blame(error)
            if error is None or isinstance(error, Stopped):
                self.log.show(now=True)
            else:
                self.failed(self.log.tail())
        if isinstance(error, EntryError):
            status = error.status if isinstance(error, WorkerError) else None
            raise WorkerError(f"While {self.doing}, {self.who} {error}", status) from None
        if isinstance(error, UserError):
            raise error

    def _release(self) -> None:
        """Drop the callbacks, which refer back to this worker and would keep its owner alive."""
        self.channels, self.on_tick = [], lambda: None

    def _blame(self, error: Closed | EntryError) -> EntryError | UserError:
        """Find the real cause: what looks like a crash may be a limit or a fault of the machine."""
        if self._watchdog and (cause := self._watchdog.broken or self._watchdog.full_disk()):
            return cause
        if isinstance(error, EntryError):
            return error
        self.process.ended.wait(EXIT_SECONDS)
        try:
            return WorkerError(*self.process.exit())
        except UserError as fault:
            return fault

    def failed(self, log_tail: tuple[str, ...]) -> None:
        """Called with the process's last lines of output if the block ends in an error."""

    def mount(self, name: str, writable: bool = False) -> Mount:
        """A new, empty folder that lasts as long as this worker."""
        (self._folder / name).mkdir()
        return Mount(name, self._folder / name, writable)

    def allow(self, limit: str) -> None:
        """Set the deadline to one of the `limits`, from now."""
        seconds = math.inf if self._settings.debug else getattr(self._settings.limits, limit)
        overdue = f"hung or took over limits.{limit}={seconds:g}"
        self.set_deadline(time.monotonic() + seconds, overdue)

    def set_deadline(self, deadline: float, overdue: str) -> None:
        self._deadline, self._overdue = deadline, overdue

    def tick(self) -> None:
        """Keep the display going, and raise if the wait should end."""
        self.log.show()
        self.on_tick()
        if self.log.overflowed:
            raise EntryError(f"wrote over limits.log_mib={self._settings.limits.log_mib:g}")
        if self.stop and self.stop.is_set():
            raise Stopped
        if time.monotonic() > self._deadline:
            raise Overdue(self._overdue)

    def send(self, message: dict[str, Any]) -> None:
        """Send a message to every rank."""
        for channel in self.channels:
            channel.send(wire.encode(message))

    def receive(self) -> tuple[Channel, Any]:
        """The next message from any rank, and where it came from."""
        while True:
            ready = [channel for channel in self.channels if channel.has_unread]
            if ready := ready or select.select(self.channels, [], [], TICK_SECONDS)[0]:
                return ready[0], self.read(ready[0].receive())
            self.tick()

    def read(self, received: Message) -> Any:
        match message := parse(received):
            case {"op": "error", "message": str(text)}:
                self.process.ended.wait(2)  # for the traceback
                if any(sign in text for sign in NO_MORE_PROCESSES):
                    text += f", perhaps at limits.processes={self._settings.limits.processes}"
                raise EntryError(f"raised {printable(text[:1000])}")
        return message

    def expect(self, op: str) -> dict[str, Any]:
        return self.expect_with_rank(op)[1]

    def expect_with_rank(self, op: str) -> tuple[Channel, dict[str, Any]]:
        rank, message = self.receive()
        if not isinstance(message, dict) or message.get("op") != op:
            raise EntryError(f"sent {message!r:.80} where '{op}' was due")
        return rank, message

    def finish(self, seconds: float = EXIT_SECONDS) -> None:
        """Let the process exit by itself, so that files which it still has open are complete."""
        with suppress(Closed):
            self.send({"op": "exit"})
        self.process.ended.wait(seconds)

    def start(
        self,
        module: str,
        mounts: Sequence[Mount],
        limit: str,
        *,
        gpus: Sequence[Gpu] = (),
        ranks: int = 1,
        packages: Sequence[str] = (),
        wrapper: Sequence[str] = (),
        variables: Mapping[str, str] = {},
        network: bool = False,
    ) -> None:
        """Run `python -m module`, and wait for its ranks to connect within the named limit.

        Of the harness it gets only `dawnbench.entry` and `packages`: the rest holds digits' labels.
        """
        stack, locate = self._stack, self.environment.locate
        library = self.mount("library")
        for package in (Path(*name.split(".")) for name in ("dawnbench.entry", *packages)):
            shutil.copytree(paths.PACKAGE.parent / package, library.path / package)
            for parent in package.parents[:-1]:
                (library.path / parent / "__init__.py").touch()
        meeting = Mount("socket", scratch.for_sockets(self._folder))
        meeting.path.mkdir(0o700)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(meeting.path / "referee"))
        listener.listen()
        launcher, of_ranks = _torchrun(ranks) if ranks > 1 else ([], {})
        python_path = ":".join(filter(None, [locate(library), self.environment.python_path]))
        launch = Launch(
            arguments=[*wrapper, *launcher, "-m", module, f"{locate(meeting)}/referee"],
            variables={**variables, **VARIABLES, **of_ranks, "PYTHONPATH": python_path},
            mounts=[library, meeting, *mounts],
            work=self.mount("work", writable=True),
            scratch=self.mount("scratch").path,
            owner=self._folder,
            gpus=gpus,
            limits=self._settings.limits,
            on_output=self.log.add,
            interactive=self._settings.debug,
            network=network,
        )
        writable = [launch.scratch, *(m.path for m in (launch.work, *mounts) if m.writable)]
        self._watchdog = Watchdog(launch.limits, writable)
        self.allow(limit)
        with interrupts.deferred():
            self.process = self.environment.launch(launch)
            stack.callback(self.process.stop)
        stack.enter_context(self._watchdog.enforced(self.process))
        for _ in range(ranks):
            self.channels.append(Channel(stack.enter_context(self._accept(listener)), self.tick))

    def _accept(self, listener: socket.socket) -> socket.socket:
        listener.settimeout(TICK_SECONDS)
        while True:
            with suppress(TimeoutError):
                return listener.accept()[0]
            if self.process.ended.is_set():
                raise Closed
            self.tick()


def _torchrun(ranks: int) -> tuple[list[str], dict[str, str]]:
    """Python's arguments and variables for starting the ranks, which talk over loopback."""
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    variables = {
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": str(max(len(description.own_cores()) // ranks, 1)),
    }
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *meeting], variables
