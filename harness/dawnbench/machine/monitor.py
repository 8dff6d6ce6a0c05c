"""What a training process uses: memory, CPU, GPU and energy, as far as the machine reports them."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import psutil
import pynvml

from dawnbench.machine.nvidia import Gpu
from dawnbench.results.schema import System

INTERVAL = 1.0
POWERCAP = Path("/sys/class/powercap")


def family(pid: int) -> list[psutil.Process]:
    """A process and its descendants; none once it has ended."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def machine_tasks() -> int:
    """The processes and threads of the whole machine; without /proc, the processes alone."""
    try:
        return int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[2])
    except OSError:
        return len(psutil.pids())


def resident_bytes(processes: list[psutil.Process], exact: bool = False) -> int:
    """The exact figure is slower to read, and counts a page that workers share only once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_full_info() if exact else process.memory_info()
            total += getattr(memory, "pss", memory.rss)
    return total


class Energy:
    """Joules since construction, from NVML's counters and, where readable, the CPU's (RAPL)."""

    def __init__(self, gpus: list[Gpu]) -> None:
        self._gpus = gpus
        self._gpu_start = self._gpu_millijoules()
        packages = [
            zone
            for zone in POWERCAP.glob("intel-rapl:*")
            if os.access(zone / "energy_uj", os.R_OK)
            and (zone / "name").read_text().startswith("package")
        ]
        self._cpu_last = {zone: int((zone / "energy_uj").read_text()) for zone in packages}
        self._cpu_microjoules = 0
        self._reading = threading.Lock()
        self.of: list[Literal["cpu", "gpu"]] = ["cpu"] if packages else []
        if self._gpu_start is not None:
            self.of.append("gpu")

    def joules(self) -> float | None:
        """Call this often enough that a RAPL counter wraps at most once in between."""
        with self._reading:
            for zone, last in self._cpu_last.items():
                self._cpu_last[zone] = now = int((zone / "energy_uj").read_text())
                wrap = int((zone / "max_energy_range_uj").read_text()) if now < last else 0
                self._cpu_microjoules += now - last + wrap
        total = self._cpu_microjoules / 1e6
        if self._gpu_start is not None:
            millijoules = self._gpu_millijoules()
            if millijoules is None or millijoules <= self._gpu_start:
                return None  # the counter moves too seldom for so short a window
            total += (millijoules - self._gpu_start) / 1e3
        return total or None

    def _gpu_millijoules(self) -> int | None:
        readings = [gpu.ask(pynvml.nvmlDeviceGetTotalEnergyConsumption) for gpu in self._gpus]
        return sum(readings) if readings and None not in readings else None


def _memory(handle: object) -> Any:
    """Use version 2 of the query, since version 1 counts the driver's own reserve as used."""
    return pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2)


def processes_on(gpus: list[Gpu]) -> set[int]:
    listed = (gpu.ask(pynvml.nvmlDeviceGetComputeRunningProcesses) or [] for gpu in gpus)
    return {process.pid for processes in listed for process in processes}


class Monitor:
    """Samples a process family from `start` to `finish`, into a result's `system`."""

    def __init__(self, pid: int, gpus: list[Gpu], system: System) -> None:
        self._pid, self._gpus, self._system = pid, gpus, system
        self._quick_peak = 0
        self._gpu_percents: list[float] = []
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, daemon=True)

    def start(self) -> None:
        self._cpu_before = cpu_seconds(family(self._pid))
        self._began = time.monotonic()
        self.energy = Energy(self._gpus)
        self._system.energy_of = self.energy.of
        self._thread.start()

    def finish(self) -> None:
        if self._thread.is_alive():
            self._finished.set()
            self._thread.join()
            self._sample()

    def _keep_sampling(self) -> None:
        while not self._finished.wait(INTERVAL):
            self._sample()

    def _sample(self) -> None:
        if not (processes := family(self._pid)) or not (memory := resident_bytes(processes)):
            return
        usage = self._system.usage
        self.energy.joules()
        if memory > 1.02 * self._quick_peak:  # the exact figure walks every page
            self._quick_peak = memory
            exact = resident_bytes(processes, exact=True)
            usage.peak_memory_bytes = max(usage.peak_memory_bytes or 0, exact)
        busy = max(cpu_seconds(processes) - self._cpu_before, 0)
        usage.cpu_percent = round(100 * busy / (time.monotonic() - self._began), 1)
        for gpu in self._gpus:
            if rates := gpu.ask(pynvml.nvmlDeviceGetUtilizationRates):
                self._gpu_percents.append(rates.gpu)
                usage.gpu_percent = round(fmean(self._gpu_percents), 1)
            if held := gpu.ask(_memory):
                usage.peak_gpu_memory_bytes = max(usage.peak_gpu_memory_bytes or 0, held.used)
        if self._gpus:
            seen, ours = processes_on(self._gpus), {process.pid for process in processes}
            # In a pod, NVML gives the outer host's process ids. Each rank then counts as one.
            others = len(seen - ours) if seen & ours else max(len(seen) - self._system.ranks, 0)
            self._system.other_gpu_processes = max(self._system.other_gpu_processes or 0, others)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # its own, and that of children that ended
    return total
