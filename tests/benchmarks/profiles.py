"""A profile's step time and memory against an unprofiled run's, on the CIFAR-10 in the cache.

The runs are local ones in this Python. `python tests/benchmarks/profiles.py KEY=VALUE...` adds
overrides, such as `device=cuda`, and ENTRIES=a,b chooses the entries.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

WINDOWS = (5, 20, 60)
COMMON = ["entry.depth=20", "optimizer=nesterov", "entry.batch_size=128", "entry.cpu_threads=1"]
COMMON += ["entry.checkpoints.first=1000"]
LOCAL = ["runtime=local", f"runtime.python={sys.executable}", "smoke_first=false"]
MIB = 2**20


def measure(overrides=()):
    """Rows of what, value, unit and upper bound, if there is one. The runs take turns."""
    for name in os.environ.get("ENTRIES", "cifar10-resnet,cifar10-resnet-tf").split(","):
        words = [name, *COMMON, *LOCAL, *overrides]
        plain, profiles = [], []
        for steps in WINDOWS:
            plain.append(_unprofiled(words))
            profiles.append(_profiled([*words, f"profiler.steps={steps}"]))
        step, memory = map(median, zip(*plain, strict=True))
        yield f"{name}, unprofiled step", step, "ms", None
        yield f"{name}, unprofiled peak", memory / MIB, "MiB", None
        for steps, (its_step, shown, whole) in zip(WINDOWS, profiles, strict=True):
            what = f"{name}, profile of {steps} steps"
            yield f"{what}, step over that", its_step / step, "x", 1.25
            yield f"{what}, peak over that", shown / memory, "x", 1.25
            yield f"{what}, peak while tracing", whole / MIB, "MiB", None


def _unprofiled(words):
    """Milliseconds a step between the first and the last logged line, and the peak memory."""
    with TemporaryDirectory() as folder:
        done = _dawnbench(folder, "run", *words, "time_limit=10")
        journals = Path(folder).glob("results/*/*/logs/log.jsonl")
        lines = [json.loads(line) for path in journals for line in path.read_text().splitlines()]
    if len(lines) < 2:
        sys.exit(done.stderr)
    result = json.loads(done.stdout)
    seconds, samples = (lines[-1][key] - lines[0][key] for key in ("seconds", "samples"))
    steps = samples / result["entry"]["config"]["batch_size"]
    return 1e3 * seconds / steps, result["system"]["usage"]["peak_memory_bytes"]


def _profiled(words):
    """Milliseconds a step and the peak as shown, and the peak that the host saw to the end."""
    with TemporaryDirectory() as folder:
        done = _dawnbench(folder, "profile", *words)
    if done.returncode:
        sys.exit(done.stderr)
    profile = json.loads(done.stdout)
    rank, usage = profile["ranks"][0], profile["system"]["usage"]
    return rank["mean_step_ms"], rank["peak_memory_bytes"], usage["peak_memory_bytes"] or 0


def _dawnbench(folder, *words):
    command = [sys.executable, "-m", "dawnbench", *words, "--json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


if __name__ == "__main__":
    for what, value, unit, _ in measure(sys.argv[1:]):
        print(f"{what:<70}{value:>9.4g} {unit}", flush=True)
