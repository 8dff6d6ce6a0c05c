"""NVIDIA GPUs, through NVML: which there are, which to use, and which CUDA they can run."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pynvml

from dawnbench.config.settings import Settings
from dawnbench.system import UserError

PCI = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"
HOW_TO_INSTALL = "on Ubuntu: `sudo ubuntu-drivers install`; under WSL: in Windows"
NO_DRIVER = f"An NVIDIA GPU has no working driver. Install one ({HOW_TO_INSTALL}), and reboot."
IN_MIG_MODE = "in MIG mode, and a run takes whole GPUs. `sudo nvidia-smi -mig 0` turns that off"
OLDEST_DRIVER = {"cuda": 580, "cuda12": 525}
OLDEST_CAPABILITY = {"cuda": (7, 5), "cuda12": (7, 0)}
BLACKWELL = (10, 0)
CUDA_ERRORS = {
    100: "CUDA finds no GPU. Restart Docker, and run `nvidia-smi` to check the driver",
    802: (
        "The machine's GPUs are joined by NVSwitch, and Fabric Manager is not running. Install "
        "nvidia-fabricmanager in the driver's exact version, then run "
        "`sudo systemctl enable --now nvidia-fabricmanager`"
    ),
    803: "The driver's library and its kernel module differ, as after an upgrade. Reboot",
    804: "The image's CUDA compatibility library does not suit this GPU. Upgrade the driver",
}
"""What to do when `cuInit` returns one of these."""


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    memory_bytes: int | None
    capability: tuple[int, int] | None
    driver: str
    in_mig_mode: bool = False
    """Whether the GPU is in MIG mode, where a run would get a slice but pay for the whole GPU."""

    def ask(self, query: Callable[[Any], Any]) -> Any:
        """The answer to an NVML query, or None where this card does not support it."""
        return _ask(query, self.index)


def _ask(query: Callable[[Any], Any], index: int) -> Any:
    try:
        return query(pynvml.nvmlDeviceGetHandleByIndex(index))
    except (pynvml.NVMLError, UnicodeDecodeError):  # driver 555 garbles the name under WSL
        return None


@cache
def installed() -> list[Gpu]:
    try:
        pynvml.nvmlInit()
        driver, on_the_bus = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    return [
        Gpu(
            index=index,
            uuid=uuid,
            name=_ask(pynvml.nvmlDeviceGetName, index) or "NVIDIA GPU",
            memory_bytes=getattr(_ask(pynvml.nvmlDeviceGetMemoryInfo, index), "total", None),
            capability=_ask(pynvml.nvmlDeviceGetCudaComputeCapability, index),
            driver=driver,
            in_mig_mode=bool(_ask(lambda gpu: pynvml.nvmlDeviceGetMigMode(gpu)[0], index)),
        )
        for index in range(on_the_bus)
        if (uuid := _ask(pynvml.nvmlDeviceGetUUID, index))  # Slurm hides other jobs' GPUs
    ]


def lacks_driver() -> bool:
    return not installed() and any(
        (device / "vendor").read_text().startswith(NVIDIA_VENDOR)
        and (device / "class").read_text().startswith(DISPLAY_CLASS)
        for device in PCI.glob("*")
    )


def select(settings: Settings, framework: str | None) -> list[Gpu]:
    """Choose a run's GPUs. A run that asks for a GPU never falls back to the CPU."""
    wanted = settings.gpus
    if settings.device == "cpu" or wanted in (0, []):
        if settings.device == "cuda":
            raise UserError(f"device={settings.device} contradicts gpus={wanted}.")
        return []
    asked = settings.device == "cuda" or wanted is not None
    if not asked and framework == "plain":
        return []
    gpus = _visible(installed())
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0] in ("", "-1")
    if not gpus and not hidden and lacks_driver():
        raise UserError(f"{NO_DRIVER} Or use device=cpu.")
    if not gpus and not hidden and installed():
        raise UserError("CUDA_VISIBLE_DEVICES names no whole GPU. Unset it, or use device=cpu.")
    if asked and not gpus:
        raise UserError(
            "The run asks for a GPU, but this machine shows none. "
            "Run `dawnbench doctor`, or use device=cpu."
        )
    if isinstance(wanted, list):
        if absent := sorted(set(wanted) - {gpu.index for gpu in gpus}):
            raise UserError(f"There is no GPU {absent[0]}; there is {[c.index for c in gpus]}.")
        gpus = [gpu for gpu in gpus if gpu.index in wanted]
    if asked and settings.device_count > len(gpus):
        raise UserError(f"The run asks for {wanted} GPUs, but this machine shows {len(gpus)}.")
    chosen = sorted(gpus, key=lambda gpu: gpu.in_mig_mode)[: settings.device_count]
    if sliced := [gpu.index for gpu in chosen if gpu.in_mig_mode]:
        raise UserError(f"GPU {sliced[0]} is {IN_MIG_MODE}. Or use device=cpu.")
    return chosen


def _visible(gpus: list[Gpu]) -> list[Gpu]:
    """Apply CUDA_VISIBLE_DEVICES as CUDA does: the list ends at the first name that is wrong."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return gpus
    visible: list[Gpu] = []
    for name in map(str.strip, listed.split(",")):
        named = [
            gpu
            for position, gpu in enumerate(gpus)
            if name == str(position) or (name.startswith("GPU-") and gpu.uuid.startswith(name))
        ]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    return visible


def flavour(framework: str, gpus: list[Gpu], chosen: str | None = None) -> str:
    """The name of the file in docker/pins that suits a framework on these GPUs."""
    if framework == "plain":
        return framework
    usable = [chosen] if chosen else ["cuda", "cuda12"] if gpus else ["cpu"]
    if gpus and chosen == "cpu":
        raise UserError("runtime.flavour=cpu cannot use the GPU. Add device=cpu.")
    if framework == "tensorflow" and usable != ["cpu"]:  # its one CUDA build is for CUDA 12
        _require(["cuda12"], gpus)
        if newer := [gpu.name for gpu in gpus if (gpu.capability or (0, 0)) >= BLACKWELL]:
            raise UserError(
                f"The pinned TensorFlow cannot compile for the {newer[0]}, a Blackwell or newer "
                "GPU. Take an entry in PyTorch or JAX, an older GPU, or device=cpu."
            )
        return "tensorflow-cuda"
    return f"{framework}-{_require(usable, gpus)}"


def _require(flavours: list[str], gpus: list[Gpu]) -> str:
    for name in flavours:
        faults = [fault for gpu in gpus if (fault := _fault(name, gpu))]
        if not faults:
            return name
    raise UserError(f"{faults[0]}, or use device=cpu.")


def _fault(name: str, gpu: Gpu) -> str | None:
    if gpu.capability and gpu.capability < OLDEST_CAPABILITY[name]:
        return f"The {name} image has no kernels for the {gpu.name}. Take a newer GPU"
    if int(gpu.driver.partition(".")[0]) < OLDEST_DRIVER[name]:
        return (
            f"The {name} image needs driver {OLDEST_DRIVER[name]} or newer, and this one is "
            f"{gpu.driver}. Upgrade it ({HOW_TO_INSTALL})"
        )
    return None
