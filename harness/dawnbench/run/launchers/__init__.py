"""Launchers decide where runs happen. To add one, subclass `Launcher` and name it in `choose`."""

from collections.abc import Sequence

from dawnbench.run.launchers.base import Attempt, Job, Launcher
from dawnbench.run.launchers.here import Here
from dawnbench.system import UserError

__all__ = ["Attempt", "Job", "Launcher", "choose"]


def choose(arguments: Sequence[str], on_slurm: bool) -> tuple[Launcher, list[str]]:
    """The launcher that a command line asks for, and the arguments that are left for the runs."""
    if hydras := [a for a in arguments if a.lstrip("+").startswith(("hydra/", "hydra."))]:
        raise UserError(f"In place of '{hydras[0]}', use --slurm and slurm.KEY=VALUE.")
    own = [argument for argument in arguments if argument.startswith("slurm.")]
    if on_slurm:
        from dawnbench.run.launchers.slurm import Slurm  # submitit is slow to import

        return Slurm(own), [argument for argument in arguments if argument not in own]
    if own:
        raise UserError(f"'{own[0]}' needs --slurm.")
    return Here(), list(arguments)
