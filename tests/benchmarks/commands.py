"""Every command's time and peak memory, on a usual job and on one ten times the size.

Entries run without Docker, so that their memory is seen. A peak is that of the largest process.
"""

import io
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.leaderboard import write_results
from dawnbench.studies import definition, points, trials
from dawnbench.system import paths

LOCAL = ["runtime=local", f"runtime.python={sys.executable}"]
SCALES = (1, 10)
BOUND = 12.5  # ten times, and a quarter for noise
# A child's peak starts from its parent's, so a small process stands between.
WATCH = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
print(time.perf_counter() - began, used.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


def measure():
    """Print the table, and give rows of what, value, unit and upper bound."""
    table = {}
    for scale in SCALES:
        with TemporaryDirectory() as name:
            folder = Path(name)
            for jobs in (_fixed, _runs, _studies, _results, _data):
                for what, size, *arguments in jobs(folder, scale):
                    table.setdefault(what, []).append((size, *_timed(folder, arguments)))
    print("\n| command | size | seconds | peak MiB |\n|---|---|---|---|")
    for what, rows in table.items():
        cells = (
            " → ".join(format(value, form) for value in column if value)
            for column, form in zip(zip(*rows, strict=True), (",", ".2f", ".0f"), strict=True)
        )
        print(f"| {what} | {' | '.join(cells)} |")
    print()
    for index, measured in ((1, "time"), (2, "memory")):
        worst, what = max((rows[-1][index] / rows[0][index], what) for what, rows in table.items())
        yield f"most growth in {measured}: {what}", worst, "x", BOUND


def _timed(folder, arguments):
    command = [sys.executable, "-S", "-c", WATCH, sys.executable, "-m", "dawnbench", *arguments]
    variables = os.environ | {"DAWNBENCH_HOME": str(folder / "home")}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    seconds, mib, status = map(float, done.stdout.split())
    if status:  # a later command would download the data that this one was to prepare
        sys.exit(f"dawnbench {' '.join(map(str, arguments))} failed:\n{done.stderr[-2000:]}")
    print(f"{seconds:6.1f} s  dawnbench {arguments[0]}", file=sys.stderr)
    return seconds, mib


# Each of these makes inputs, and yields a title, a size and a command's arguments.


def _fixed(folder, scale):
    shutil.copytree(
        paths.ENTRIES / "digits-mlp", folder / "mine", ignore=shutil.ignore_patterns("results")
    )
    _timed(folder, ["run", "./mine", *LOCAL, "output=warm"])
    if scale == 1:
        for command in ("--help", "list", "doctor"):
            yield f"`{command}`", None, command
        yield "`new`", None, "new", "./fresh"


def _runs(folder, scale):
    run, count = ["run", "./mine", *LOCAL, "seed=1", "target=0.9"], 20 * scale
    yield "`run`: checkpoints", count, *run, f"entry.epochs={count}", "output=one"
    (single,) = folder.glob("one/mine/*")
    yield "`reproduce`: checkpoints", count, "reproduce", single, *LOCAL
    submitted = folder / "mine" / "results"

    count = 2 * scale
    yield "`run`: runs in a set", count, *run, "entry.epochs=3", f"runs={count}", "output=set"
    (run_set,) = folder.glob("set/mine/set-*")
    yield "`compare`: runs in each set", count, "compare", run_set, run_set
    yield "`submit`: runs in a set", count, "submit", run_set, "--entry", "./mine"

    shutil.rmtree(submitted)
    _timed(folder, ["submit", single, "--entry", "./mine"])
    result, count = json.loads((single / "result.json").read_text()), 5 * scale
    for number in range(1, count):
        copy = shutil.copytree(submitted / single.name, submitted / f"copy-{number}")
        (copy / "result.json").write_text(json.dumps(result | {"run_id": copy.name}))
    yield "`verify`: runs", count, "verify", submitted
    yield "`check`: submitted runs", count, "check", "./mine", *LOCAL
    count = 100 * scale
    window = ["entry.epochs=40", f"profiler.steps={count}"]
    yield "`profile`: steps", count, "profile", "./mine", *LOCAL, *window
    count = 200 * scale
    sweep = ["loader=default", "data=generated", f"samples={count}", "laps=1", "seconds=0"]
    yield "`loaders`: samples", count, "loaders", *sweep, *LOCAL


def _studies(folder, scale):
    count = 30 * scale
    grid = ["entry.hidden=range(1,11)", f"entry.batch_size=range(1,{count // 10 + 1})"]
    yield "`run -m --plan`: points", count, "run", "-m", "--plan", "./mine", *grid

    file = folder / "study.yaml"
    file.write_text(f"entry: mine\noverrides: {grid[0]} runs={count // 10} seed=1\n")
    output, (made,) = folder / "studied", folder.glob("warm/mine/*")
    overrides = [*LOCAL, f"output={output}"]
    yield "`study --plan`: runs", count, "study", file, "--plan", *overrides
    for point in points.of(definition.find(str(file), False, overrides), overrides):
        for trial in point.trials:
            shutil.copytree(made / "logs", output / "mine" / trial.key / "logs")
            shutil.copy(made / "result.json", output / "mine" / trial.key)
            trials.marker(trial).parent.mkdir(parents=True, exist_ok=True)
            trials.marker(trial).write_text(f"mine/{trial.key}")
    yield "`study` again: finished runs", count, "study", file, *overrides


def _results(folder, scale):
    write_results(folder / "many", count := 300 * scale)
    yield "`leaderboard --site`: results", count, "leaderboard", "many", "--site", "site"
    for form in ("csv", "mlperf", "dawnbench"):
        yield f"`export`, {form}: results", count, "export", "many", "--format", form, "--to", form
    count = len(list(folder.glob("dawnbench/*/*/*.json")))
    yield "`import`: submissions", count, "import", "dawnbench", "--to", "imported"


def _data(folder, scale):
    (source := folder / "given").mkdir()
    draw, count = np.random.default_rng(0), 60_000 * scale
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        records = draw.integers(0, 256, (count // 6, 1 + 3 * 32 * 32), np.uint8)
        records[:, 0] %= 10
        records.tofile(source / f"{name}.bin")
    yield "`data --from`, CIFAR's batches: images", count, "data", "cifar10", "--from", source

    count = 100_000 * scale
    _write_questions(source / "train-v1.1.json", count * 9 // 10)
    answers = _write_questions(source / "dev-v1.1.json", count // 10)
    yield "`data --from`, SQuAD: questions", count, "data", "squad", "--from", source
    (folder / "answers.json").write_text(json.dumps(answers))
    yield "`score`, SQuAD: answers", len(answers), "score", "squad", "answers.json"

    count = 10_000 * scale
    Image.new("RGB", (16, 16)).save(jpeg := io.BytesIO(), "JPEG")
    for split, each in (("train", 9 * scale), ("val", scale)):
        for label in range(1000):
            (place := folder / "photos" / split / f"n{label:08}").mkdir(parents=True)
            for number in range(each):
                (place / f"{number}.JPEG").write_bytes(jpeg.getvalue() + b"%d %d" % (label, number))
    yield "`data --from`, class folders: files", count, "data", "imagenet", "--from", "photos"


def _write_questions(path, count):
    """In SQuAD's layout, five to a passage. Gives the right answers."""
    draw, paragraphs, answers = random.Random(path.name), [], {}
    vocabulary = [f"w{number}" for number in range(10_000)]
    for _ in range(count // 5):
        context, qas = " ".join(words := draw.choices(vocabulary, k=100)), []
        for word in words[:5]:
            answers[id_ := f"{path.stem}-{len(answers)}"] = word
            answer = {"text": word, "answer_start": context.index(word)}
            qas.append({"id": id_, "question": " ".join(words[-7:]), "answers": [answer]})
        paragraphs.append({"context": context, "qas": qas})
    article = {"title": path.stem, "paragraphs": paragraphs}
    path.write_text(json.dumps({"version": "1.1", "data": [article]}))
    return answers
