"""The interface of a runtime: it builds an environment, which launches processes."""

import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dawnbench.config.entries import Entry
from dawnbench.config.settings import Limits
from dawnbench.machine.nvidia import Gpu
from dawnbench.system import EntryError


class Exit(NamedTuple):
    description: str  # it completes the sentence "The entry ..."
    status: int | None = None


STILL_RUNNING = Exit("stopped talking to the referee")


class RequirementsError(EntryError):
    """pip could not install an entry's requirements."""


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host that a process is given."""

    name: str
    path: Path
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]  # the arguments for the environment's Python
    work: Mount
    scratch: Path
    owner: Path
    """A folder from `scratch.new`. The process is killed when that folder is removed."""
    gpus: Sequence[Gpu]
    limits: Limits
    variables: dict[str, str] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    on_output: Callable[[bytes], None] = lambda _: None
    interactive: bool = False
    network: bool = False
    """Whether it gets the host's network. An entry never does."""


class Process(ABC):
    pid: int
    ended: threading.Event  # set once the process has ended and its output has been delivered

    @abstractmethod
    def exit(self) -> Exit:
        """How it ended. Raises UserError if the machine is at fault."""

    @abstractmethod
    def stop(self) -> None:
        """End it with all that it started, and leave nothing behind."""


class Environment(ABC):
    """An entry's installed requirements: an image, or an interpreter."""

    identity: str
    image_id: str | None = None
    base_image: str | None = None
    flavour: str | None = None
    """Whose pins the base image has, such as pytorch-cuda."""
    python_path: str | None = None
    """Its own PYTHONPATH, which is kept after the harness's."""

    @abstractmethod
    def locate(self, mount: Mount) -> str:
        """The path at which a process finds a mount."""

    @abstractmethod
    def launch(self, launch: Launch) -> Process: ...


class Runtime(ABC):
    name: str
    version: str | None = None

    @abstractmethod
    def is_built(self, entry: Entry, flavour: str | None) -> bool: ...

    @abstractmethod
    def build(self, entry: Entry, flavour: str | None) -> Environment:
        """The entry's environment on one file of pins, made only if its inputs have changed."""


def exited(status: int) -> Exit:
    return Exit(f"exited with status {status}", status)


def killed_by(number: int) -> Exit:
    """The message hints at memory, since under cgroup v2 an engine may miss an OOM kill."""
    hint = ", as happens when memory runs out" if number == signal.SIGKILL else ""
    return Exit(f"was killed by signal {number} ({signal.strsignal(number)}){hint}")


def out_of_memory(limit_bytes: float) -> Exit:
    return Exit(f"ran out of memory (limits.memory_gib={limit_bytes / 2**30:.3g})")


def cache_variables(scratch: str) -> dict[str, str]:
    """Settings that keep a process's caches in its own scratch folder."""
    return {
        "TMPDIR": scratch,
        "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/inductor",
        "TRITON_CACHE_DIR": f"{scratch}/triton",
        "CUDA_CACHE_PATH": f"{scratch}/cuda",
    }
