"""The machine as a result describes it: what it is, never whose it is."""

import platform
import re
from pathlib import Path

import psutil

from dawnbench.machine import gpus
from dawnbench.results import Gpu, System


def describe(used: list[gpus.Card]) -> System:
    cards = gpus.installed()
    return System(
        cpu=_cpu(),
        cores=cores(),
        memory_bytes=psutil.virtual_memory().total,
        os=f"{platform.system()} {platform.release().partition('-')[0]} {platform.machine()}",
        gpus=[Gpu(name=c.name, memory_bytes=c.memory_bytes, used=c in used) for c in cards],
        driver=cards[0].driver if cards else None,
        device="cuda" if used else "cpu",
    )


def cores() -> int:
    return len(own_cores())


def own_cores() -> frozenset[int]:
    """Those that this process may use."""
    return frozenset(psutil.Process().cpu_affinity()) if psutil.LINUX else all_cores()


def all_cores() -> frozenset[int]:
    return frozenset(range(psutil.cpu_count() or 1))


def _cpu() -> str:
    listing = Path("/proc/cpuinfo").read_text(encoding="utf-8") if psutil.LINUX else ""
    model = re.search(r"^model name\s*: (.+)", listing, re.MULTILINE)
    return model[1] if model else platform.machine()
