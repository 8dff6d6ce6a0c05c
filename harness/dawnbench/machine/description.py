"""The machine's hardware as a result records it, without any host or user name."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import psutil

from dawnbench.machine import nvidia
from dawnbench.results.schema import GpuRecord, System


def describe(used: list[nvidia.Gpu]) -> System:
    gpus = nvidia.installed()
    return System(
        cpu=_cpu(),
        cores=len(own_cores()),
        vcpus=len(all_cores()),
        cpu_quota=cpu_quota(),
        memory_bytes=psutil.virtual_memory().total,
        os=f"{platform.system()} {platform.release().partition('-')[0]} {platform.machine()}",
        gpus=[GpuRecord(name=c.name, memory_bytes=c.memory_bytes, used=c in used) for c in gpus],
        driver=gpus[0].driver if gpus else None,
        device="cuda" if used else "cpu",
    )


def own_cores() -> frozenset[int]:
    return frozenset(psutil.Process().cpu_affinity()) if psutil.LINUX else all_cores()


def all_cores() -> frozenset[int]:
    return frozenset(range(psutil.cpu_count() or 1))


def cpu_quota(root: Path = Path("/")) -> float | None:
    """In cores, the tightest quota of this process's cgroup and those above it."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                folder = root / "sys/fs/cgroup" / controllers / group
                with suppress(OSError, ValueError):  # no quota is "max" in version 2, and -1 in 1
                    quota, period = " ".join((folder / f).read_text() for f in files).split()
                    quotas.append(int(quota) / int(period))
    return min((quota for quota in quotas if quota > 0), default=None)


def _cpu() -> str:
    listing = Path("/proc/cpuinfo").read_text(encoding="utf-8") if psutil.LINUX else ""
    model = re.search(r"^model name\s*: (.+)", listing, re.MULTILINE)
    return model[1] if model else platform.machine()
