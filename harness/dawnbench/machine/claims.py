"""Noticing other runs on this machine that use the same cores or GPUs.

Each run writes a claim, a file that lists its cores and GPUs, and keeps it locked while it lasts. A
killed run's claim therefore lapses by itself. No run ever waits for another.
"""

import fcntl
import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dawnbench.machine import description
from dawnbench.machine.nvidia import Gpu
from dawnbench.system import console

# Not in the cache, which differs between users, nor in TMPDIR, which Slurm may set for each job.
FOLDER = Path("/tmp/dawnbench-claims")
_MOST_BYTES = 2**16


class Claim(BaseModel, frozen=True):
    cores: frozenset[int]
    gpus: frozenset[str] = frozenset()
    """GPUs are named by UUID, because index 0 may be a different GPU in each job."""


def of(gpus: Iterable[Gpu]) -> Claim:
    return Claim(cores=description.own_cores(), gpus=frozenset(gpu.uuid for gpu in gpus))


@dataclass
class Neighbours:
    """The other runs that had a core or a GPU of `own`."""

    own: Claim
    claims: dict[str, Claim] = field(default_factory=dict)

    def add(self, name: str, other: Claim) -> None:
        if other.cores & self.own.cores or other.gpus & self.own.gpus:
            self.claims[name] = other

    def in_words(self) -> str | None:
        """Such as `2 cores and 1 GPU with 1 other run`; None if nothing was shared."""
        if not self.claims:
            return None
        cores = {core for other in self.claims.values() for core in other.cores & self.own.cores}
        gpus = {gpu for other in self.claims.values() for gpu in other.gpus & self.own.gpus}
        shared = [_counted(what, noun) for what, noun in ((cores, "core"), (gpus, "GPU")) if what]
        return f"{' and '.join(shared)} with {_counted(self.claims, 'other run')}"


@contextmanager
def held(own: Claim) -> Iterator[Neighbours]:
    """Hold a claim. The neighbours are those at the start, and after the block also newcomers."""
    neighbours, name = Neighbours(own), f"{secrets.token_hex(8)}.json"
    with ExitStack() as stack:
        try:
            _publish(own, name, stack)
        except OSError as error:
            console.say(f"warning: other runs cannot notice this one: {error}", "yellow")
        before = _others(name)
        for other, (claim, is_held) in before.items():
            if is_held:
                neighbours.add(other, claim)
        # A claim outlasts its run until no run is left that could have overlapped with it.
        for other in () if any(is_held for _, is_held in before.values()) else before:
            with suppress(OSError):  # it may be another user's
                (FOLDER / other).unlink()
        try:
            yield neighbours
        finally:
            for other, (claim, _) in _others(name).items():
                if other not in before:
                    neighbours.add(other, claim)


def _publish(own: Claim, name: str, stack: ExitStack) -> None:
    """Write and lock the file before renaming it, so that nobody reads half a claim."""
    with suppress(FileExistsError):
        FOLDER.mkdir()
        FOLDER.chmod(0o1777)
    draft = (FOLDER / name).with_suffix(".draft")
    file = stack.enter_context(draft.open("x", encoding="utf-8"))
    os.fchmod(file.fileno(), 0o644)
    fcntl.flock(file, fcntl.LOCK_EX)
    print(own.model_dump_json(), file=file, flush=True)
    draft.rename(FOLDER / name)


def _others(own_name: str) -> dict[str, tuple[Claim, bool]]:
    """Each other claim, and whether its run still holds it. Other files are skipped."""
    found = {}
    for path in set(FOLDER.glob("*.json")) - {FOLDER / own_name}:
        with suppress(OSError, ValidationError), ExitStack() as stack:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            claim = Claim.model_validate_json(os.read(descriptor, _MOST_BYTES))
            found[path.name] = claim, _is_locked(descriptor)
    return found


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _counted(things: Collection[object], noun: str) -> str:
    return f"{len(things)} {noun}{'s' if len(things) > 1 else ''}"
