"""Each serving entry against its stock model on ONNX Runtime, through the real command.

Use a quiet machine that has the tasks' data. The status is 1 if a bound is not met.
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

from dawnbench import paths
from dawnbench.machine import description

COMMAND = str(Path(sys.executable).with_name("dawnbench"))
STOCK = "recipe=stock engine=onnx"
BOUND, GOAL = 0.5, 0.25  # of the baseline's mean latency
CARD_F1, CARD_TOLERANCE = 0.871, 0.005  # DistilBERT's model card, on all of dev
SQUAD = "squad-distilbert-serve"
OTHER_ROWS = {
    "cifar10-serve": [f"{STOCK} entry.views=[1]", "recipe=stock", "engine=onnx"],
    "imagenet-resnet50-serve": ["recipe=stock", "entry.size=160"],
    SQUAD: ["recipe=stock", "engine=onnx", ""],
}
OTHER_BASELINES = {SQUAD: [f"{STOCK} entry.engine.fuse_attention=false"]}


@dataclass(frozen=True)
class Row:
    overrides: str
    items: int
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
        result = dawnbench(self.home, "run", self.entry, *overrides.split(), *self.overrides)
        if not (inference := result["inference"]):
            sys.exit(f"{self.entry} {overrides}: {result['status']}")
        quality, latency = inference["quality"], inference["latency_ms"]
        target = result["task"]["target"]
        return Row(overrides, inference["items"], quality, target, latency["mean"], latency["p90"])


def dawnbench(home: Path, *arguments: str) -> dict:
    """A miss still gives its result."""
    environment = os.environ | {"DAWNBENCH_HOME": str(home)}
    done = subprocess.run([COMMAND, *arguments, "--json"], env=environment, stdout=subprocess.PIPE)
    if done.returncode > 1 or not done.stdout:
        sys.exit(f"dawnbench {' '.join(arguments)} failed")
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


def survey(run: Runner, threads: list[int], brief: bool) -> tuple[Row, list[Row]]:
    """The fastest baseline, and all the rows."""
    by_threads = {count: run(f"{STOCK} entry.cpu_threads={count}") for count in threads}
    best = min(threads, key=lambda count: by_threads[count].mean_ms)
    baselines = list(by_threads.values())
    baselines += [run(f"{o} entry.cpu_threads={best}") for o in OTHER_BASELINES.get(run.entry, [])]
    others = [] if brief else [run(overrides) for overrides in OTHER_ROWS[run.entry]]
    return min(baselines, key=lambda row: row.mean_ms), baselines + others


def table(rows: list[Row], baseline: Row) -> Iterator[str]:
    yield "\n| overrides | items | quality | mean ms | p90 ms | of the baseline |"
    yield "|---|---|---|---|---|---|"
    for row in rows:
        name = f"`{row.overrides}`" if row.overrides else "none"
        figures = f"{row.quality:.4f} | {row.mean_ms:.3g} | {row.p90_ms:.3g}"
        yield f"| {name} | {row.items:,} | {figures} | {row.mean_ms / baseline.mean_ms:.2f} |"


def checks(entry: str, baseline: Row, default: Row) -> dict[str, bool]:
    ratio, needed = default.mean_ms / baseline.mean_ms, default.target
    if entry.startswith("imagenet") and default.items < 50_000:
        needed += 2 * math.sqrt(default.quality * (1 - default.quality) / default.items)
    found = {
        f"latency ratio {ratio:.3f} <= {BOUND} (the goal is {GOAL})": ratio <= BOUND,
        f"quality {default.quality:.4f} >= {needed:.4f}": default.quality >= needed,
        f"baseline {baseline.quality:.4f} >= {default.target}": baseline.quality >= default.target,
    }
    if entry == SQUAD and baseline.items == 10_570:
        near = abs(baseline.quality - CARD_F1) <= CARD_TOLERANCE
        found[f"baseline within {CARD_TOLERANCE} of the card's {CARD_F1}"] = near
    return found


def measure(entry: str, options: argparse.Namespace) -> tuple[list[str], dict[str, bool]]:
    """The lines of an entry's tables, and its checks."""
    overrides = ["device=cpu", *options.set]
    run = Runner(entry, [*overrides, f"output={options.output}"], paths.cache())
    lines: list[str] = []
    if entry == SQUAD:  # the stock model takes minutes over all of dev, so only its best form does
        with home_with_squad_sample(options.sample) as home:
            on_sample = Runner(entry, [*overrides, f"output={options.output / 'sample'}"], home)
            fastest, rows = survey(on_sample, options.threads, options.brief)
            lines += table(rows, fastest)
            final = on_sample if options.sample_only else run
            baseline, default = final(fastest.overrides), final("")
        rows = [baseline]
    else:
        baseline, rows = survey(run, options.threads, options.brief)
        default = run("")
    return [*lines, *table([*rows, default], baseline)], checks(entry, baseline, default)


def main() -> bool:
    system = description.describe([])
    doublings = [2**power for power in range(system.cores.bit_length())]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=lambda name: Path(name).resolve(), help="for the runs and ENTRY.md")
    add("--entries", nargs="+", choices=OTHER_ROWS, default=list(OTHER_ROWS))
    add("--threads", nargs="+", type=int, default=sorted({*doublings, system.cores}))
    add("--sample", type=int, default=200, help="the questions of SQuAD's lesser rows")
    add("--sample-only", action="store_true", help="no run over all of SQuAD's dev")
    add("--brief", action="store_true", help="only the baselines and the defaults")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides for every run")
    options = parser.parse_args()

    passed = True
    for entry in options.entries:
        lines, found = measure(entry, options)
        verdicts = [f"- {'met' if met else 'NOT MET'}: {what}" for what, met in found.items()]
        report = "\n".join([f"{entry}: {system.cpu}, {system.cores} cores", *lines, "", *verdicts])

        (options.output / f"{entry}.md").write_text(f"{report}\n")
        print(f"{report}\n", flush=True)
        passed &= all(found.values())
    return passed


if __name__ == "__main__":
    sys.exit(not main())
