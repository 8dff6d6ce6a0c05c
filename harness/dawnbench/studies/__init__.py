"""Studies and sweeps: definition -> points -> runs, here or on Slurm -> record -> report."""

from dawnbench.studies.command import run_study
from dawnbench.studies.definition import find, of_sweep

__all__ = ["find", "of_sweep", "run_study"]
