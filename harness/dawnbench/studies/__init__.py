"""Studies and sweeps: definition -> points -> runs, here or on Slurm -> record -> report."""
