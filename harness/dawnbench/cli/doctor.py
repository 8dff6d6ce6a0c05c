"""`dawnbench doctor`: small independent checks of the machine, each with its fix."""

import importlib.util
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import Overrides
from dawnbench.machine import monitor, nvidia
from dawnbench.runtimes.docker import Docker
from dawnbench.runtimes.engine import Unusable
from dawnbench.system import paths
from dawnbench.system.errors import UserError

ENOUGH_DISK_GIB = {"cache": 10, "results": 2, "images": 25}


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "error"]
    """A warning limits what can be run or ranked; an error stops the default runs."""
    message: str

    def __str__(self) -> str:
        return f"{self.level:<8}{self.check:<16}{self.message}"


def examine() -> list[Finding]:
    gpus = nvidia.installed()
    disks = [
        _disk("cache", paths.cache(), "set DAWNBENCH_HOME"),
        _disk("results", Path(), "set output="),
    ]
    return [_venv(), *disks, *_gpus(gpus), *_docker(gpus[:1])]


def _venv() -> Finding:
    if importlib.util.find_spec("ensurepip"):
        return Finding("venv", "ok", "virtual environments can be made")
    return Finding("venv", "warning", "local runs need `sudo apt-get install python3-venv`")


def _disk(name: str, folder: Path, fix: str) -> Finding:
    free = shutil.disk_usage(folder).free / 2**30
    if free >= ENOUGH_DISK_GIB[name]:
        return Finding(f"disk: {name}", "ok", f"{free:.0f} GiB free in {folder.resolve()}")
    message = f"{free:.1f} GiB free in {folder.resolve()}; allow {ENOUGH_DISK_GIB[name]}, or {fix}"
    return Finding(f"disk: {name}", "warning", message)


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
    for framework in ("pytorch", "tensorflow"):
        try:
            yield Finding(framework, "ok", f"the driver suits {nvidia.flavour(framework, gpus)}")
        except UserError as error:
            yield Finding(framework, "error", str(error))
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
        yield _disk("images", images, "run `docker image prune --all`")
    if not docker.info.get("MemoryLimit"):
        fix = "Enable the memory cgroup; for rootless Docker, delegate it to your user."
        yield Finding("limits", "warning", f"the engine cannot limit memory. {fix}")
    if gpus:
        try:
            docker.probe(settings, gpus)
            yield Finding("GPU in Docker", "ok", "the container toolkit hands the GPU over")
        except UserError as error:
            yield Finding("GPU in Docker", "error", str(error))
