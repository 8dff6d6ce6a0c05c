"""A study's runs as Slurm jobs, through submitit. Slurm decides where and when each one runs."""

import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from dawnbench import console, interrupts
from dawnbench.config import Settings
from dawnbench.entries import Entry
from dawnbench.errors import UserError
from dawnbench.machine import gpus
from dawnbench.studies import trials
from dawnbench.studies.points import Trial
from dawnbench.studies.trials import Attempt, Attempts

PREFIX = "slurm."
LONGEST_PAUSE = 30.0
# A job's last file may be slower to cross a shared file system than its end is to reach squeue.
SECONDS_FOR_FILES = 60.0
_OPTION = re.compile(r"slurm\.([a-z][a-z_-]*)=([^\n\r]+)")
_OURS = {
    "array",
    "chdir",
    "output",
    "error",
    "nodes",
    "ntasks",
    "ntasks_per_node",
    "signal",
    "wrap",
    "wait",
}

Job = submitit.Job[Attempt]


def options(overrides: Sequence[str]) -> dict[str, Any]:
    """sbatch's options from slurm.KEY=VALUE. A job that asks for no cores gets a whole node."""
    chosen: dict[str, Any] = {}
    for override in overrides:
        if not (match := _OPTION.fullmatch(override)):
            raise UserError(f"'{override}' is not an option of sbatch, as slurm.partition=gpu is.")
        if (key := match[1].replace("-", "_")) in _OURS:
            raise UserError(f"'{override}': a run is one task on one node, and dawnbench sets it.")
        chosen[key] = {"true": True, "false": None}.get(match[2], match[2])
    whole_node = not chosen.keys() & {"cpus_per_task", "cpus_per_gpu"}
    chosen = {"exclusive": whole_node or None} | chosen
    return {key: value for key, value in chosen.items() if value is not None}


def gpus_for(settings: Settings) -> int:
    """Only what is asked for: the machine that submits cannot see what the nodes have."""
    if isinstance(settings.gpus, list):
        raise UserError("Slurm chooses the cards. Give gpus= a number, not a list.")
    if settings.device == "cpu" or not (settings.gpus or settings.device == "cuda"):
        return 0
    return gpus.count(settings)


def run(wanted: Sequence[Trial], sbatch: dict[str, Any], folder: Path) -> Attempts:
    """Submit a job array for each number of GPUs, and wait. Leaving early cancels what is left."""
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
        raise UserError("Slurm's commands are not on this machine. Submit from a login node.")
    jobs: dict[str, tuple[Trial, Job]] = {}
    try:
        for count in sorted({gpus_for(trial.point.settings) for trial in wanted}):
            group = [trial for trial in wanted if gpus_for(trial.point.settings) == count]
            with interrupts.deferred():
                for trial, job in zip(group, _submit(group, count, sbatch, folder), strict=True):
                    jobs[job.job_id] = trial, job
        console.say(f"Submitted {len(jobs)} jobs. Their logs are in {folder}")
        yield from _collect(jobs)
    finally:
        if jobs:
            subprocess.run(["scancel", "--quiet", *jobs], check=False)
            console.say(f"Cancelled the {len(jobs)} jobs that were left.")


def _submit(group: Sequence[Trial], count: int, sbatch: dict[str, Any], folder: Path) -> list[Job]:
    executor = submitit.SlurmExecutor(folder)
    cores = sbatch.get("cpus_per_task")
    executor.update_parameters(
        job_name="dawnbench",
        time=None,  # the partition's own limit, not submitit's five minutes
        wckey=None,
        gpus_per_node=None if sbatch.keys() & {"gres", "gpus"} else count or None,
        stderr_to_stdout=True,
        additional_parameters=sbatch,
        srun_args=[f"--cpus-per-task={cores}"] if cores else [],  # Slurm 22 does not pass it on
    )
    try:
        with executor.batch():
            return [
                executor.submit(_job, trial.point.entry, trial.overrides, trials.marker(trial))
                for trial in group
            ]
    except FailedJobError as error:
        raise UserError(f"Slurm refused the jobs: {str(error).strip()}") from None


def _job(entry: Entry, overrides: list[str], mark: Path) -> Attempt:
    interrupts.treat_termination_as_ctrl_c()  # submitit would ignore scancel, and leave containers
    # submitit has Slurm send this 90 s before the time limit. It would end the entry as a crash.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    try:
        made = trials.attempt(entry, overrides, mark)
    except KeyboardInterrupt:
        made = Attempt(exit_status=130)
    if made.exit_status == 130:
        return Attempt(made.folder, "Slurm ended the job: it was cancelled or ran out of time", 1)
    return made


def _collect(jobs: dict[str, tuple[Trial, Job]]) -> Attempts:
    """Takes each job out of `jobs` as it ends. squeue tells: not every cluster has sacct."""
    total, began = len(jobs), time.monotonic()
    seen = dict.fromkeys(jobs, began)
    with console.activity("Waiting for Slurm", total) as activity:
        while jobs:
            time.sleep(min(0.5 + (time.monotonic() - began) / 30, LONGEST_PAUSE))
            queue, now = _queue(), time.monotonic()
            seen |= dict.fromkeys(jobs if queue is None else queue, now)
            for name, (trial, job) in list(jobs.items()):
                if job.paths.result_pickle.exists() or now > seen[name] + SECONDS_FOR_FILES:
                    del jobs[name]
                    made = _outcome(job)
                    ending = "failed" if made.exit_status else "finished"
                    console.say(f"  job {name} {ending}: {trial.label}")
                    yield trial, made
            states = Counter(queue[name] for name in jobs if name in queue) if queue else {}
            note = ", ".join(f"{count} {state}" for state, count in states.items())
            activity.update(total - len(jobs), "squeue does not answer" if queue is None else note)


def _queue() -> dict[str, str] | None:
    """The state of each of the user's jobs, or None if Slurm does not answer."""
    command = ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i %T (%r)"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = (line.replace(" (None)", "").partition(" ") for line in listed.stdout.splitlines())
    return None if listed.returncode else {name: state.lower() for name, _, state in lines}


def _outcome(job: Job) -> Attempt:
    if job.paths.result_pickle.exists():
        with suppress(UncompletedJobError):
            return job.result()
    return Attempt(None, f"Its job ended without a result. See slurm/{job.paths.stdout.name}", 1)
