"""Each serving entry against its stock model on ONNX Runtime, through the real command.

Use a quiet machine that has the tasks' data. The status is 1 if a bound is not met.
SQuAD's baseline takes 20 minutes on 2 cores over all of dev, which `--sample-only` leaves out.
Without `--sprint`, `cifar10-serve` trains its network first unless OUTPUT holds a run of that.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnbench.machine import description
from dawnbench.system import paths

COMMAND = str(Path(sys.executable).with_name("dawnbench"))
STOCK = "recipe=stock engine=onnx"
BOUND, GOAL = 0.5, 0.25  # of the baseline's mean latency
CARD_F1, CARD_TOLERANCE = 0.871, 0.005  # DistilBERT's model card, on all of dev
CIFAR, SQUAD = "cifar10-serve", "squad-distilbert-serve"
OTHER_ROWS = {
    CIFAR: ["recipe=stock entry.views=[1]", "engine=openvino"],
    "imagenet-resnet50-serve": ["recipe=stock", "entry.size=160"],
    SQUAD: ["recipe=stock", "engine=onnx", ""],
}
OTHER_BASELINES = {SQUAD: [f"{STOCK} entry.engine.fuse_attention=false"]}


class Failed(Exception):
    """A run gave no figures. The other entries are still measured."""


@dataclass(frozen=True)
class Row:
    overrides: str
    items: int
    official: bool
    """The items are the task's whole validation set."""
    quality: float
    target: float
    mean_ms: float
    p90_ms: float


@dataclass(frozen=True)
class Runner:
    entry: str
    overrides: list[str]
    home: Path

    def __call__(self, overrides: str) -> Row:
        result = dawnbench(self.home, "run", self.entry, *self.overrides, *overrides.split())
        if not (inference := result["inference"]):
            raise Failed(f"the run with `{overrides}`: {result['error']}")
        task, latency = result["task"], inference["latency_ms"]
        scores = (task["official_data"], inference["quality"], task["target"])
        return Row(overrides, inference["items"], *scores, latency["mean"], latency["p90"])


def dawnbench(home: Path, *arguments: str) -> dict:
    """A miss still gives its result."""
    environment = os.environ | {"DAWNBENCH_HOME": str(home)}
    done = subprocess.run([COMMAND, *arguments, "--json"], env=environment, stdout=subprocess.PIPE)
    if done.returncode == 130:
        raise KeyboardInterrupt
    if done.returncode > 1 or not done.stdout:
        raise Failed(f"`dawnbench {' '.join(arguments[:2])}` ended with status {done.returncode}")
    return json.loads(done.stdout)


@contextmanager
def home_with_squad_sample(size: int) -> Iterator[Path]:
    """A scratch cache with all training questions, and a seeded sample of the others."""
    folder = Path(dawnbench(paths.cache(), "data", "squad")["folder"])
    rows = [
        {"context": paragraph["context"], "qas": [question]}
        for article in json.loads((folder / "validation.json").read_text())["data"]
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]
    sample = {"data": [{"paragraphs": random.Random(0).sample(rows, size)}]}
    with TemporaryDirectory() as home, TemporaryDirectory() as source:
        Path(source, "dev-v1.1.json").write_text(json.dumps(sample))
        Path(source, "train-v1.1.json").symlink_to(folder / "train" / "train.json")
        for shared in ("assets", "engines", "environments"):
            Path(home, shared).symlink_to(paths.cache(shared))
        dawnbench(Path(home), "data", "squad", "--from", source)
        yield Path(home)


def survey(run: Runner, options: argparse.Namespace) -> tuple[Row, list[Row]]:
    """The fastest baseline, and all the rows. On CIFAR-10 it has the fewest views that will do."""
    *fewer, most = sorted(options.threads)
    forms = [f"{STOCK} entry.views=[{count}]" for count in sorted(options.views)]
    tried = []
    for stock in forms if run.entry == CIFAR else [STOCK]:
        tried.append(run(f"{stock} entry.cpu_threads={most}"))
        if tried[-1].quality >= tried[-1].target:
            break
    by_threads = {most: tried.pop()} | {n: run(f"{stock} entry.cpu_threads={n}") for n in fewer}
    best = min(by_threads, key=lambda count: by_threads[count].mean_ms)
    baselines = list(by_threads.values())
    baselines += [run(f"{o} entry.cpu_threads={best}") for o in OTHER_BASELINES.get(run.entry, [])]
    others = [] if options.brief else [run(overrides) for overrides in OTHER_ROWS[run.entry]]
    return min(baselines, key=lambda row: row.mean_ms), tried + baselines + others


def table(rows: list[Row], baseline: Row) -> Iterator[str]:
    yield "\n| overrides | items | quality | mean ms | p90 ms | of the baseline |"
    yield "|---|---|---|---|---|---|"
    for row in rows:
        name = f"`{row.overrides}`" if row.overrides else "none"
        figures = f"{row.quality:.4f} | {row.mean_ms:.3g} | {row.p90_ms:.3g}"
        yield f"| {name} | {row.items:,} | {figures} | {row.mean_ms / baseline.mean_ms:.2f} |"


def checks(entry: str, baseline: Row, default: Row) -> dict[str, bool]:
    ratio, needed = default.mean_ms / baseline.mean_ms, default.target
    if not default.official:  # two standard errors, or for an F1 at least two
        needed += 2 * math.sqrt(default.quality * (1 - default.quality) / default.items)
    found = {
        f"latency ratio {ratio:.3f} <= {BOUND} (the goal is {GOAL})": ratio <= BOUND,
        f"quality {default.quality:.4f} >= {needed:.4f}": default.quality >= needed,
        f"baseline {baseline.quality:.4f} >= {default.target}": baseline.quality >= default.target,
    }
    if entry == SQUAD and baseline.official:
        near = abs(baseline.quality - CARD_F1) <= CARD_TOLERANCE
        found[f"baseline within {CARD_TOLERANCE} of the card's {CARD_F1}"] = near
    return found


def measure(entry: str, options: argparse.Namespace) -> tuple[list[str], dict[str, bool]]:
    """The lines of an entry's tables, and its checks."""
    overrides = ["device=cpu", *options.set]
    if entry == CIFAR and options.sprint:
        overrides.append(f"entry.assets.model.run='{options.sprint}'")
    run = Runner(entry, [*overrides, f"output={options.output}"], paths.cache())
    lines: list[str] = []
    if entry == SQUAD:  # the stock model takes minutes over all of dev, so only its best form does
        with home_with_squad_sample(options.sample) as home:
            on_sample = Runner(entry, [*overrides, f"output={options.output / 'sample'}"], home)
            fastest, rows = survey(on_sample, options)
            lines += table(rows, fastest)
            print(*lines, sep="\n", file=sys.stderr)  # lest the long runs be cut short
            final = on_sample if options.sample_only else run
            default, baseline = final(""), final(fastest.overrides)
        rows = [baseline]
    else:
        baseline, rows = survey(run, options)
        default = run("")
    return [*lines, *table([*rows, default], baseline)], checks(entry, baseline, default)


def main() -> bool:
    system = description.describe([])
    cores = len(description.all_cores())  # a container has them all, wherever this is pinned
    doublings = [2**power for power in range(cores.bit_length())]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=lambda name: Path(name).resolve(), help="for the runs and ENTRY.md")
    add("--entries", nargs="+", choices=OTHER_ROWS, default=list(OTHER_ROWS))
    add("--threads", nargs="+", type=int, default=sorted({*doublings, cores}))
    add("--views", nargs="+", type=int, default=range(1, 11), help="to try for CIFAR-10's baseline")
    add("--sprint", type=Path, metavar="RUN_DIR", help="the run of cifar10-sprint to serve")
    add("--sample", type=int, default=200, help="the questions of SQuAD's lesser rows")
    add("--sample-only", action="store_true", help="no run over all of SQuAD's dev")
    add("--brief", action="store_true", help="only the baselines and the defaults")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides for every run")
    options = parser.parse_args()

    options.output.mkdir(parents=True, exist_ok=True)
    passed = True
    for entry in options.entries:
        try:
            lines, found = measure(entry, options)
        except Failed as error:
            lines, found = [], {str(error): False}
        verdicts = [f"- {'met' if met else 'NOT MET'}: {what}" for what, met in found.items()]
        report = "\n".join([f"{entry}: {system.cpu}, {cores} cores", *lines, "", *verdicts])
        (options.output / f"{entry}.md").write_text(f"{report}\n")
        print(f"{report}\n", flush=True)
        passed &= all(found.values())
    return passed


if __name__ == "__main__":
    sys.exit(not main())
