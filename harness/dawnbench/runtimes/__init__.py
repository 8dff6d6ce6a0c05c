"""A runtime is where an entry's code runs: in Docker, or as a process of the host."""

from dawnbench.config.entries import Entry
from dawnbench.config.settings import Settings
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes.base import Environment, Launch, Mount, Process, Runtime
from dawnbench.runtimes.local import Local
from dawnbench.system import UserError

__all__ = ["Environment", "Launch", "Mount", "Process", "Runtime", "choose"]

ISOLATED = ("docker",)
"""The names of the runtimes that keep the contract, so that their runs can rank."""


def choose(
    settings: Settings, entry: Entry, gpus: list[Gpu], may_fall_back: bool
) -> tuple[Runtime, str | None]:
    """The runtime, and why it is the local one if the user did not ask for that."""
    wanted = settings.runtime
    if settings.debug and wanted.name == "docker":
        raise UserError("debug=true runs on the host, so it cannot go with runtime=docker.")
    if settings.debug or wanted.name == "local":
        return Local(wanted.python), None
    if wanted.python:
        raise UserError("runtime.python is for runs on the host. Add runtime=local.")

    from dawnbench.runtimes.docker import Docker
    from dawnbench.runtimes.engine import Unusable

    try:
        return Docker(settings, gpus), None
    except Unusable as reason:
        if wanted.name == "auto" and may_fall_back and entry.is_reference:
            return Local(None), reason.problem
        raise UserError(
            f"Docker cannot be used: {reason.problem}. {reason.fix}\n"
            f"If you trust {entry.name}, run it outside a container, with access to all your "
            "files: add RUNTIME=local (make) or runtime=local."
        ) from None
