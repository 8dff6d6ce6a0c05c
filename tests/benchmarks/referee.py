"""What the referee adds to the figures that it reports, through the real command, in Docker."""

import json
import os
import pty
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

COMMAND = str(Path(sys.executable).with_name("dawnbench"))
REPEATS = 7
WATCHED_SECONDS = 20

LOAD = "import os, time\ndef load(saved): return lambda items: [0] * len(items)\n"
ONE_SECOND = """
def train(run):
    run.start()
    end = time.perf_counter() + 1
    while time.perf_counter() < end:
        pass
    with run.checkpoint(epoch=1) as folder:
        (folder / "weights").write_bytes(b"0")
"""
TEN_MEGABYTES = """
def train(run):
    content = os.urandom(10_000_000)
    run.start()
    for epoch in range(21):
        began = time.perf_counter()
        with run.checkpoint(epoch=epoch) as folder:
            writing = time.perf_counter()
            (folder / "weights").write_bytes(content)
            own = time.perf_counter() - writing
        run.log(added=time.perf_counter() - began - own)
        time.sleep(0.1)
"""
TALKATIVE = f"""
def train(run):
    run.start()
    (run.output / "started").touch()
    while run.elapsed() < {WATCHED_SECONDS + 2}:
        run.log(loss=1, samples=2)
        print("a line of progress")
        time.sleep(0.1)
    with run.checkpoint(epoch=1):
        pass
"""


def measure():
    """Rows of what, value, unit and upper bound."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        runs = [_run(folder, *_entry(folder, ONE_SECOND))[0] for _ in range(REPEATS)]
        errors = [1000 * abs(run["training"]["curve"][0]["seconds"] - 1) for run in runs]
        yield f"error in timing exactly 1 s of work, the worst of {REPEATS}", max(errors), "ms", 5

        result, _ = _run(folder, *_entry(folder, TEN_MEGABYTES))
        (journal,) = folder.glob(f"results/*/{result['run_id']}/logs/log.jsonl")
        added = median(json.loads(line)["added"] for line in journal.read_text().splitlines())
        yield "a 10 MB checkpoint, beyond the entry's own write", 1000 * added, "ms", 25

        cifar = [*_entry(folder, ONE_SECOND), "task=cifar10", "smoke=true"]
        floor = median(_run(folder, *cifar)[0]["inference"]["floor_ms"] for _ in range(REPEATS))
        yield "the latency floor for a CIFAR image", 1000 * floor, "us", 40

        # The first run of each is cold. Only training is taken off: loading and answering stay in.
        warm = [_run(folder, "digits-mlp", "runtime=docker") for _ in range(REPEATS + 1)][1:]
        outside = median(wall - result["training"]["wall_seconds"] for result, wall in warm)
        yield "a warm digits-mlp run in Docker, outside the entry's training", outside, "s", 2
        warm = [_run(folder, "digits-mlp", "runtime=local") for _ in range(REPEATS + 1)][1:]
        yield "a warm digits-mlp run without Docker, whole", median(w for _, w in warm), "s", 5

        for shown, terminal in (("in a pipe", False), ("on a terminal", True)):
            share = _host_percent(folder, terminal)
            yield f"the host while an entry trains, 20 messages a second, {shown}", share, "%", 2

        helps = [_timed(folder, "--help")[1] for _ in range(REPEATS)]
        yield "dawnbench --help", median(helps), "s", 0.3


def _entry(folder, code):
    (folder / "scripted").mkdir(exist_ok=True)
    (folder / "scripted" / "entry.py").write_text(LOAD + code)
    (folder / "scripted" / "config.yaml").write_text("task: digits\n")
    return ["./scripted", "runtime=docker", "smoke_first=false"]


def _timed(folder, *arguments):
    began = time.perf_counter()
    done = subprocess.run([COMMAND, *arguments], cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return done.stdout, time.perf_counter() - began


def _run(folder, *arguments):
    printed, seconds = _timed(folder, "run", *arguments, "--json")
    return json.loads(printed), seconds


def _host_percent(folder, terminal):
    reader, writer = pty.openpty() if terminal else os.pipe()
    threading.Thread(target=_drain, args=(reader,), daemon=True).start()
    command = [COMMAND, "run", *_entry(folder, TALKATIVE), f"output={terminal}-terminal"]
    variables = os.environ | {"TERM": "xterm"}
    with psutil.Popen(command, cwd=folder, stderr=writer, env=variables) as host:
        while not any(folder.glob(f"{terminal}-terminal/*/*/output/started")):
            if host.poll() is not None:
                sys.exit("The talkative entry did not start.")
            time.sleep(0.1)
        percent = host.cpu_percent(WATCHED_SECONDS)
    os.close(writer)
    return percent


def _drain(reader):
    with suppress(OSError):
        while os.read(reader, 2**16):
            pass
