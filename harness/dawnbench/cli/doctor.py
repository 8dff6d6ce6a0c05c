"""`dawnbench doctor`: checks this machine, and gives the fix for each problem."""

import importlib.util
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import Overrides
from dawnbench.machine import monitor, nvidia
from dawnbench.render.tables import text_table
from dawnbench.runtimes.docker import Docker
from dawnbench.runtimes.engine import Unusable
from dawnbench.system import UserError, paths


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "error"]
    """A warning limits what can be run or ranked; an error stops the default runs."""
    message: str


def examine() -> list[Finding]:
    gpus = nvidia.installed()
    cache = _disk("cache", paths.cache(), enough_gib=10, fix="set DAWNBENCH_HOME")
    results = _disk("results", Path(), enough_gib=2, fix="set output=")
    return [_venv(), cache, results, *_gpus(gpus), *_docker(gpus[:1])]


def as_text(findings: list[Finding]) -> str:
    return text_table([(found.level, found.check, found.message) for found in findings])


def _venv() -> Finding:
    if importlib.util.find_spec("ensurepip"):
        return Finding("venv", "ok", "virtual environments can be made")
    return Finding("venv", "warning", "local runs need `sudo apt-get install python3-venv`")


def _disk(name: str, folder: Path, enough_gib: int, fix: str) -> Finding:
    free = shutil.disk_usage(folder).free / 2**30
    room = f"{free:.1f} GiB free in {folder.resolve()}"
    if free >= enough_gib:
        return Finding(f"disk: {name}", "ok", room)
    return Finding(f"disk: {name}", "warning", f"{room}; allow {enough_gib}, or {fix}")


def _gpus(gpus: list[nvidia.Gpu]) -> Iterator[Finding]:
    if not gpus:
        if nvidia.lacks_driver():
            yield Finding("GPU", "error", nvidia.NO_DRIVER)
        else:
            yield Finding("GPU", "ok", "none, so entries run on the CPU")
        return
    yield Finding("GPU", "ok", f"{len(gpus)} x {gpus[0].name}, driver {gpus[0].driver}")
    for gpu in gpus:
        if gpu.in_mig_mode:
            yield Finding("GPU", "warning", f"GPU {gpu.index} is {nvidia.IN_MIG_MODE}.")
    for framework in ("pytorch", "tensorflow", "jax"):
        try:
            yield Finding(framework, "ok", f"the driver suits {nvidia.flavour(framework, gpus)}")
        except UserError as error:
            # PyTorch is the default, so only its absence stops the default runs.
            yield Finding(framework, "error" if framework == "pytorch" else "warning", str(error))
    if busy := monitor.processes_on(gpus):
        message = f"{len(busy)} other processes are on it. `nvidia-smi` lists them; end them."
        yield Finding("GPU in use", "warning", message)


def _docker(gpus: list[nvidia.Gpu]) -> Iterator[Finding]:
    settings = harness_settings(Overrides())
    try:
        docker = Docker(settings, [])
        docker.probe(settings, [])
    except Unusable as reason:
        yield Finding("Docker", "warning", f"{reason.problem}, so runs are unranked. {reason.fix}")
        return
    yield Finding("Docker", "ok", f"engine {docker.version} runs containers of {docker.os_name}")
    if (images := Path(docker.info["DockerRootDir"])).exists():
        yield _disk("images", images, enough_gib=25, fix="run `docker image prune --all`")
    if not docker.info.get("MemoryLimit"):
        fix = "Enable the memory cgroup; for rootless Docker, delegate it to your user."
        yield Finding("limits", "warning", f"the engine cannot limit memory. {fix}")
    if gpus:
        try:
            docker.probe(settings, gpus)
            yield Finding("GPU in Docker", "ok", "CUDA starts in a container")
        except UserError as error:
            yield Finding("GPU in Docker", "error", str(error))
