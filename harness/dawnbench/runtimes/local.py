"""The local runtime: the entry as a process group of the host. It hides nothing."""

import importlib.util
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dawnbench.config.entries import Entry
from dawnbench.machine import monitor
from dawnbench.runtimes import base, pip, scratch
from dawnbench.runtimes.base import Environment, Launch, Mount, Process, Runtime
from dawnbench.system import paths
from dawnbench.system.errors import UserError
from dawnbench.system.files import digest, locked

SPARE_TASKS = 1024


class Local(Runtime):
    name = "local"
    isolated = False

    def __init__(self, python: Path | None) -> None:
        self._python = shutil.which(python) if python else None
        if python and not self._python:
            raise UserError(f"runtime.python={python} is not a program.")

    def is_built(self, entry: Entry, flavour: str | None) -> bool:
        return bool(self._ready_made(entry, flavour)) or (_venv(entry, flavour) / "ready").exists()

    def build(self, entry: Entry, flavour: str | None) -> Environment:
        if python := self._ready_made(entry, flavour):
            return Interpreter(Path(python).absolute())
        venv = _venv(entry, flavour)
        python_in_venv = venv / "bin" / "python"
        with locked(venv):
            if not (venv / "ready").exists():
                _check_venv_is_installed()
                create = _run(sys.executable, "-m", "venv", "--clear", str(venv))
                pip.follow("Making a virtual environment", create, UserError)
                for name, pins, how in _installs(entry, flavour):
                    error = UserError if name == flavour else base.RequirementsError
                    if pip.has_requirements(pins):
                        (file := venv / "pins.txt").write_text(
                            pip.with_torch_index(pins, name), encoding="utf-8"
                        )
                        install = _run(str(python_in_venv), *how, "-r", str(file))
                        pip.follow(f"Installing the requirements of {name}", install, error)
                (venv / "ready").touch()
        return Interpreter(python_in_venv)

    def _ready_made(self, entry: Entry, flavour: str | None) -> str | None:
        """An interpreter that needs no installing: the user's, or ours where NumPy is enough."""
        numpy_only = flavour == "plain" and not pip.has_requirements(entry.text("requirements.txt"))
        return self._python or (sys.executable if numpy_only and not entry.layer else None)


def _installs(entry: Entry, flavour: str | None) -> list[tuple[str | None, str, Sequence[str]]]:
    """Whose pins, the pins and pip's arguments. Debian's packages are left to the user."""
    return [
        (flavour, entry.base_pins(flavour or "plain"), pip.INSTALL),
        *([(entry.layer.title, entry.layer.pins, pip.EXACTLY)] if entry.layer else []),
        (entry.name, entry.text("requirements.txt"), pip.INSTALL),
    ]


def _venv(entry: Entry, flavour: str | None) -> Path:
    key = digest(sys.base_prefix, sys.version, *(pins for _, pins, _ in _installs(entry, flavour)))
    return paths.cache("environments") / f"{flavour or 'own'}-{key[:12]}"


def _check_venv_is_installed() -> None:
    if not importlib.util.find_spec("ensurepip"):
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        raise UserError(
            "This Python has no ensurepip, so it cannot make a virtual environment. On Debian or "
            f"Ubuntu, run `sudo apt-get install {package}` (python3-venv). Or name a Python that "
            "has the entry's requirements: runtime.python=PATH."
        )


def _run(*command: str) -> Iterator[str]:
    with (
        scratch.new() as owner,
        subprocess.Popen(
            command,
            env=os.environ | scratch.mark(owner) | {"TMPDIR": str(owner)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        try:
            yield from process.stdout or ()
            if process.wait():
                raise pip.Failed(f"exit status {process.returncode}")
        finally:
            process.kill()
            scratch.kill(owner)


def _bound_forking(pid: int, limit: int) -> None:
    """For forking that outruns the referee. The kernel counts a user's tasks, but not root's."""
    if sys.platform == "linux":
        bound = monitor.machine_tasks() + 2 * limit + SPARE_TASKS
        with suppress(OSError):  # it has ended
            if not 0 <= resource.prlimit(pid, resource.RLIMIT_NPROC)[0] < bound:
                resource.prlimit(pid, resource.RLIMIT_NPROC, (bound, bound))


class Interpreter(Environment):
    def __init__(self, python: Path) -> None:
        self.identity = str(python)

    def locate(self, mount: Mount) -> str:
        return str(mount.path)

    def launch(self, launch: Launch) -> Process:
        return Group(self.identity, launch)


class Group(Process):
    def __init__(self, python: str, launch: Launch) -> None:
        self._launch = launch
        self._over_memory: base.Exit | None = None
        # A DataLoader's workers make sockets in TMPDIR, and hang if its path is long.
        (short := scratch.for_sockets(launch.owner) / "tmp").symlink_to(launch.scratch)
        variables = os.environ | launch.variables | base.cache_variables(str(short))
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in launch.gpus)
        self._process = subprocess.Popen(
            [python, *launch.arguments],
            cwd=launch.work.path,
            env=variables | scratch.mark(launch.owner),
            stdin=None if launch.interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        self.pid = self._process.pid
        _bound_forking(self.pid, launch.limits.processes)
        self.ended = threading.Event()
        self._delivering = threading.Thread(target=self._deliver_output, daemon=True)
        self._delivering.start()
        threading.Thread(target=self._clear_up_after_it, daemon=True).start()
        if launch.limits.memory_gib:
            limit = launch.limits.memory_gib * 2**30
            threading.Thread(target=self._hold_memory_to, args=(limit,), daemon=True).start()

    def exit(self) -> base.Exit:
        status = self._process.returncode
        if self._over_memory:
            return self._over_memory
        if status is None:
            return base.STILL_RUNNING
        return base.killed_by(-status) if status < 0 else base.exited(status)

    def stop(self) -> None:
        if self._process.returncode is None:
            self._kill_group()
        self.ended.wait()

    def _kill_group(self) -> None:
        """In one step, which no fork can outrun."""
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def _deliver_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while chunk := output.read(2**16):
                self._launch.on_output(chunk)

    def _clear_up_after_it(self) -> None:
        self._process.wait()
        self._kill_group()
        scratch.kill(self._launch.owner)  # those that left the group
        self._delivering.join(2)
        self.ended.set()

    def _hold_memory_to(self, limit: float) -> None:
        while not self.ended.wait(0.2):
            family = monitor.family(self.pid)
            if all(monitor.resident_bytes(family, exact) > limit for exact in (False, True)):
                self._over_memory = base.out_of_memory(limit)
                self._process.kill()
