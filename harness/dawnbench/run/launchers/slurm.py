"""The launcher that makes each run a Slurm job, through submitit."""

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

from dawnbench.config.settings import Settings
from dawnbench.run.launchers.base import Attempt, Attempts, Job, Launcher
from dawnbench.system import UserError, console, interrupts

LONGEST_PAUSE = 30.0
# On a shared file system, a job's result may appear this long after the job has left squeue.
SECONDS_FOR_FILES = 60.0
_OPTION = re.compile(r"slurm\.([a-z][a-z_-]*)=([^\n\r]+)")
_OURS = re.compile("array|chdir|output|error|nodes|ntasks|ntasks_per_node|signal|wrap|wait")

SlurmJob = submitit.Job[Attempt]


class Slurm(Launcher):
    def __init__(self, overrides: Sequence[str]) -> None:
        self._sbatch = options(overrides)

    def describe(self, settings: Sequence[Settings]) -> str:
        most = max(map(gpus_for, settings))
        where = f"as Slurm jobs, with {f'up to {most} GPUs' if most else 'no GPU (gpus=1 asks)'}"
        return where + (", each on a whole node" if self._sbatch.get("exclusive") else "")

    def launch(self, jobs: Sequence[Job], logs: Path) -> Attempts:
        """Submit a job array for each number of GPUs, and wait."""
        if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
            raise UserError("Slurm's commands are not on this machine. Submit from a login node.")
        folder, waiting = logs / "slurm", dict[str, tuple[Job, SlurmJob]]()
        try:
            for count in sorted({gpus_for(job.settings) for job in jobs}):
                group = [job for job in jobs if gpus_for(job.settings) == count]
                with interrupts.deferred():
                    submitted = _submit(group, count, self._sbatch, folder)
                    waiting |= {s.job_id: (job, s) for job, s in zip(group, submitted, strict=True)}
            console.say(f"Submitted {len(waiting)} jobs. Their logs are in {folder}")
            yield from _collect(waiting)
        finally:
            if waiting:
                subprocess.run(["scancel", "--quiet", *waiting], check=False)
                console.say(f"Cancelled the {len(waiting)} jobs that were left.")


def options(overrides: Sequence[str]) -> dict[str, Any]:
    """sbatch's options from slurm.KEY=VALUE. A job that asks for no cores gets a whole node."""
    chosen: dict[str, Any] = {}
    for override in overrides:
        if not (match := _OPTION.fullmatch(override)):
            raise UserError(f"'{override}' is not an option of sbatch, as slurm.partition=gpu is.")
        if _OURS.fullmatch(key := match[1].replace("-", "_")):
            raise UserError(f"'{override}': a run is one task on one node, and dawnbench sets it.")
        chosen[key] = {"true": True, "false": None}.get(match[2], match[2])
    whole_node = not chosen.keys() & {"cpus_per_task", "cpus_per_gpu"}
    chosen = {"exclusive": whole_node or None} | chosen
    return {key: value for key, value in chosen.items() if value is not None}


def gpus_for(settings: Settings) -> int:
    """Request only the GPUs that the user asked for, as a login node cannot see the nodes'."""
    if isinstance(settings.gpus, list):
        raise UserError("Slurm chooses the GPUs. Give gpus= a number, not a list.")
    if settings.device == "cpu" or not (settings.gpus or settings.device == "cuda"):
        return 0
    return settings.device_count


def _submit(group: list[Job], count: int, sbatch: dict[str, Any], folder: Path) -> list[SlurmJob]:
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
            return [executor.submit(_on_the_node, job) for job in group]
    except FailedJobError as error:
        raise UserError(f"Slurm refused the jobs: {str(error).strip()}") from None


def _on_the_node(job: Job) -> Attempt:
    interrupts.treat_termination_as_ctrl_c()  # submitit would ignore scancel, and leave containers
    # submitit has Slurm send this 90 s before the time limit. It would end the entry as a crash.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    try:
        made = job.run()
    except KeyboardInterrupt:
        made = Attempt(exit_status=130)
    if made.exit_status == 130:
        return Attempt(made.folder, "Slurm ended the job: it was cancelled or ran out of time", 1)
    return made


def _collect(jobs: dict[str, tuple[Job, SlurmJob]]) -> Attempts:
    """Remove each job from `jobs` as it ends. It asks squeue, as not every cluster has sacct."""
    total, began = len(jobs), time.monotonic()
    seen = dict.fromkeys(jobs, began)
    with console.activity("Waiting for Slurm", total) as activity:
        while jobs:
            time.sleep(min(0.5 + (time.monotonic() - began) / 30, LONGEST_PAUSE))
            queue, now = _queue(), time.monotonic()
            seen |= dict.fromkeys(jobs if queue is None else queue, now)
            for name, (job, submitted) in list(jobs.items()):
                if submitted.paths.result_pickle.exists() or now > seen[name] + SECONDS_FOR_FILES:
                    del jobs[name]
                    made = _outcome(submitted)
                    ending = "failed" if made.exit_status else "finished"
                    console.say(f"  job {name} {ending}: {job.label}")
                    yield job, made
            states = Counter(queue[name] for name in jobs if name in queue) if queue else {}
            note = ", ".join(f"{count} {state}" for state, count in states.items())
            activity.update(total - len(jobs), "squeue does not answer" if queue is None else note)


def _queue() -> dict[str, str] | None:
    """The state of each of the user's jobs, or None if Slurm does not answer."""
    command = ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i %T (%r)"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = (line.replace(" (None)", "").partition(" ") for line in listed.stdout.splitlines())
    return None if listed.returncode else {name: state.lower() for name, _, state in lines}


def _outcome(job: SlurmJob) -> Attempt:
    if job.paths.result_pickle.exists():
        with suppress(UncompletedJobError):
            return job.result()
    return Attempt(None, f"Its job ended without a result. See slurm/{job.paths.stdout.name}", 1)
