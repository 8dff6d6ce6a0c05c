"""The local runtime, which runs an entry as a process group on the host, without isolation."""

import importlib.util
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from dawnbench.config import requirements
from dawnbench.config.entries import Entry, Files, write_tree
from dawnbench.machine import monitor
from dawnbench.runtimes import base, installs, pip, scratch
from dawnbench.runtimes.base import Environment, Launch, Mount, Process, Runtime
from dawnbench.system import UserError, cache, paths
from dawnbench.system.files import digest

SPARE_TASKS = 1024


class Local(Runtime):
    name = "local"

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
        create = partial(_create_venv, venv, entry, flavour)
        cache.ensure(venv, "make a virtual environment", (venv / "ready").exists, create)
        return Interpreter(venv / "bin" / "python")

    def _ready_made(self, entry: Entry, flavour: str | None) -> str | None:
        """Return `runtime.python` if it is set, or our own Python if the entry needs only NumPy."""
        numpy_only = flavour == "plain" and not requirements.read(entry.files)
        return self._python or (sys.executable if numpy_only and not entry.layer else None)


def _venv(entry: Entry, flavour: str | None) -> Path:
    keys = (install.key for install in installs.of(entry, flavour or "plain"))
    key = digest(sys.base_prefix, sys.version, *keys)
    return paths.cache("environments") / f"{flavour or 'own'}-{key[:12]}"


def _create_venv(venv: Path, entry: Entry, flavour: str | None) -> None:
    if not importlib.util.find_spec("ensurepip"):
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        raise UserError(
            "This Python has no ensurepip, so it cannot make a virtual environment. On Debian or "
            f"Ubuntu, run `sudo apt-get install {package}` (python3-venv). Or name a Python that "
            "has the entry's requirements: runtime.python=PATH."
        )
    create = _run(shlex.join([sys.executable, "-m", "venv", "--clear", str(venv)]), {})
    pip.follow("Making a virtual environment", create, UserError)
    for wanted in installs.of(entry, flavour or "plain"):
        install = installs.available(wanted, entry)
        output = _run(f"PATH={shlex.quote(str(venv))}/bin:$PATH; {install.command}", install.files)
        pip.follow(f"Installing {install.what}", output, install.error, install.advice)
    (venv / "ready").touch()


def _run(command: str, files: Files) -> Iterator[str]:
    """Run a shell command in a folder of these files, and yield its output."""
    with scratch.new() as owner:
        write_tree(files, owner)
        with subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=owner,
            env=os.environ | scratch.mark(owner) | {"TMPDIR": str(owner)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                yield from process.stdout or ()
                if process.wait():
                    raise pip.Failed(f"exit status {process.returncode}")
            finally:
                process.kill()
                scratch.kill(owner)


def _limit_processes(pid: int, limit: int) -> None:
    """Have the kernel stop a fork bomb that outruns the referee. It does not limit root."""
    if sys.platform == "linux":
        bound = monitor.machine_tasks() + 2 * limit + SPARE_TASKS
        with suppress(OSError):  # the process has already ended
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
        _limit_processes(self.pid, launch.limits.processes)
        self.ended = threading.Event()
        self._delivering = threading.Thread(target=self._deliver_output, daemon=True)
        self._delivering.start()
        threading.Thread(target=self._clean_up_on_exit, daemon=True).start()
        if launch.limits.memory_gib:
            limit = launch.limits.memory_gib * 2**30
            threading.Thread(target=self._enforce_memory_limit, args=(limit,), daemon=True).start()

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
        """One signal kills the whole group, so a process cannot escape by forking."""
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def _deliver_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while chunk := output.read(2**16):
                self._launch.on_output(chunk)

    def _clean_up_on_exit(self) -> None:
        self._process.wait()
        self._kill_group()
        scratch.kill(self._launch.owner)  # processes that left the group
        self._delivering.join(2)
        self.ended.set()

    def _enforce_memory_limit(self, limit: float) -> None:
        while not self.ended.wait(0.2):
            family = monitor.family(self.pid)
            if all(monitor.resident_bytes(family, exact) > limit for exact in (False, True)):
                self._over_memory = base.out_of_memory(limit)
                self._process.kill()
