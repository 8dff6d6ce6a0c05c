"""The reference entries' training rates, in Docker, on the data that is in the cache."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnbench import tasks
from dawnbench.tasks import datasets

SECONDS = 25
# For each PyTorch entry: the task, and the overrides that it and its twin get.
PAIRS = {
    "cifar10-resnet": ("cifar10", []),
    "squad-bidaf": ("squad", ["entry.glove_dim=50"]),
    "imagenet-resnet": ("imagenette", []),
}


def measure():
    """Rows of what, value, unit and upper bound, if there is one."""
    for name, (task, overrides) in PAIRS.items():
        if not datasets.prepared(tasks.find(task)):
            print(f"{name} is left out: run `dawnbench data {task}` first.")
            continue
        overrides = [f"task={task}", *overrides]
        pytorch, tensorflow = _rate(name, overrides), _rate(f"{name}-tf", overrides)
        yield f"{name}, examples", pytorch, "/s", None
        yield f"{name}-tf, examples", tensorflow, "/s", None
        yield f"{name} over its twin", pytorch / tensorflow, "x", None


def _rate(name, overrides):
    """From the first logged line to the last, of a run that is ended before any checkpoint."""
    brief = [f"time_limit={SECONDS}", "entry.checkpoints.first=1000", "smoke_first=false"]
    command = [sys.executable, "-m", "dawnbench", "run", name, "runtime=docker", *brief, *overrides]
    with TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        journals = Path(folder).glob("results/*/*/logs/log.jsonl")
        lines = [json.loads(line) for path in journals for line in path.read_text().splitlines()]
    if len(lines) < 3:
        sys.exit(done.stderr)
    first, last = lines[0], lines[-1]
    return (last["samples"] - first["samples"]) / (last["seconds"] - first["seconds"])
