"""One predictor under MLPerf LoadGen's single-stream scenario and under our referee.

LoadGen calls it in this process, so the referee runs it locally, on the same Python and NumPy.
"""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import mlperf_loadgen as loadgen

from dawnbench import tasks
from dawnbench.tasks import datasets

ROUNDS = 5
TOLERANCE = 0.05

# einsum keeps to one thread. The work grows with an image's ink, so that the latencies have a
# spread, and a wrong percentile would show.
ENTRY = """
import numpy as np

def load(saved):
    weights = np.random.default_rng(0).standard_normal((64, 1024), np.float32)

    def predict(items):
        rows = items.reshape(len(items), 64).astype(np.float32)
        for _ in range(int(rows.sum())):
            scores = np.einsum("nk,km->nm", rows, weights)
        return scores[:, :10].argmax(1).tolist()

    return predict
"""


def measure():
    """Rows of what, value, unit and upper bound. The two take turns, to share the noise."""
    images = datasets.obtain(tasks.find("digits")).validation.items
    ours, theirs = [], []
    with TemporaryDirectory() as name:
        (entry := Path(name, "timed")).mkdir()
        (entry / "entry.py").write_text(ENTRY)
        (entry / "config.yaml").write_text("task: digits\n")
        predict = runpy.run_path(str(entry / "entry.py"))["load"](None)
        for _ in range(ROUNDS):
            ours.append(_referee(entry))
            theirs.append(_loadgen_p90_ms(predict, images, Path(name)))
    p90, reference = median(run["latency_ms"]["p90"] for run in ours), median(theirs)
    bound = TOLERANCE * reference + median(run["floor_ms"] for run in ours)
    yield f"a predictor's p90 under LoadGen, the median of {ROUNDS}", reference, "ms", None
    yield "the same under the referee", p90, "ms", None
    yield "their difference, against 5% plus the floor", abs(p90 - reference), "ms", bound


def _referee(entry):
    command = [sys.executable, "-m", "dawnbench", "run", entry, "runtime=local", "--json"]
    done = subprocess.run(command, cwd=entry.parent, capture_output=True, text=True)
    if not (done.stdout and (inference := json.loads(done.stdout)["inference"])):
        sys.exit(done.stderr)
    return inference


def _loadgen_p90_ms(predict, images, folder):
    def issue(samples):
        for sample in samples:
            predict(images[sample.index : sample.index + 1])
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample.id, 0, 0)])

    settings = loadgen.TestSettings()
    settings.scenario = loadgen.TestScenario.SingleStream
    settings.mode = loadgen.TestMode.PerformanceOnly
    settings.min_duration_ms = 0
    settings.min_query_count = settings.max_query_count = len(images)
    settings.sample_concatenate_permutation = True  # each item once, as the referee asks them
    logs = loadgen.LogSettings()
    logs.enable_trace = False
    logs.log_output.outdir = str(folder)
    system = loadgen.ConstructSUT(issue, lambda: None)
    library = loadgen.ConstructQSL(len(images), len(images), lambda _: None, lambda _: None)
    loadgen.StartTestWithLogSettings(system, library, settings, logs)
    loadgen.DestroyQSL(library)
    loadgen.DestroySUT(system)
    lines = (folder / "mlperf_log_detail.txt").read_text().splitlines()
    events = (json.loads(line.removeprefix(":::MLLOG")) for line in lines if line.strip())
    facts = {event["key"]: event["value"] for event in events}
    assert facts["result_query_count"] == len(images)
    return facts["result_90.00_percentile_latency_ns"] / 1e6
