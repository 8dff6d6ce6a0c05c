"""`dawnbench profile` on entries whose time is known."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dawnbench.config import entries
from dawnbench.machine import claims, description
from dawnbench.system import paths
from leaderboard.browser import chromium, is_installed

# The entry keeps its own account of both parts, so that a busy machine fails no test.
PLANTED = """
spent = {"data": [], "body": []}

def stalling(count):
    for number in range(count):
        began = time.perf_counter()
        time.sleep(3 / 7 * spent["body"][-1] if spent["body"] else 0)
        spent["data"].append(time.perf_counter() - began)
        yield number

def train(run):
    step = build()
    run.start()
    try:
        for epoch in range(100):
            for number, batch in enumerate(run.steps(stalling(7))):
                began = time.perf_counter()
                assert batch == number
                step()
                spent["body"].append(time.perf_counter() - began)
    finally:
        (run.output / f"spent-{run.rank}.json").write_text(json.dumps(spent))
"""
SLEEP = "def build(): return lambda: time.sleep(0.02)\n"
PYTORCH = """
import torch
def build():
    torch.set_num_threads(1)
    model, rows, noise = torch.nn.Linear(64, 10), torch.rand(32, 64), torch.rand(500_000)
    return lambda: (model(rows).sum().backward(), noise.sort())
"""
TENSORFLOW = """
import tensorflow as tf
def build():
    weights, noise = tf.Variable(tf.ones((64, 10))), tf.Variable(tf.random.uniform((300_000,)))
    in_a_graph = tf.function(lambda: tf.math.top_k(noise, 300_000))
    return lambda rows=tf.ones((32, 64)): (rows @ weights, in_a_graph())
"""
STAND_IN = """#!/usr/bin/env python3
import json, pathlib, subprocess, sys, time
own = next(i for i, word in enumerate(sys.argv) if i and "python" in pathlib.Path(word).name)
status = subprocess.call(sys.argv[own:])
time.sleep(0.3)  # a report is written after the process has ended
folder = sys.argv[own - 1].partition("=")[2].removesuffix("/report")
pathlib.Path(folder, "called.json").write_text(json.dumps([sys.argv[1:own], sys.argv[own + 1 :]]))
sys.exit(status)
"""
LOCAL = ["runtime=local", f"runtime.python={sys.executable}"]


@pytest.fixture
def profile(cli, tmp_path):
    """The printed profile and its folder."""

    def make(entry, *overrides):
        done = cli("profile", entry, *overrides, "--json")
        assert done.status == 0, done.err
        (folder,) = tmp_path.glob("results/*/profile-*")
        assert json.loads((folder / "profile.json").read_text()) == done.json
        return done.json, folder

    return make


@pytest.mark.parametrize(
    ("code", "slow", "product"),
    [
        pytest.param(SLEEP, None, None, id="plain"),
        pytest.param(PYTORCH, "aten::sort", "addmm", marks=pytest.mark.frameworks, id="pytorch"),
        pytest.param(TENSORFLOW, "TopKV2", "MatMul", marks=pytest.mark.frameworks, id="tensorflow"),
    ],
)
def test_a_planted_stall_and_slow_operation_are_found(profile, make_entry, code, slow, product):
    found, folder = profile(make_entry(code + PLANTED), *LOCAL)
    (rank,) = found["ranks"]
    spent = json.loads((folder / "output" / "spent-0.json").read_text())
    assert (len(rank["steps"]), rank["first_step"], rank["traced_steps"]) == (20, 11, 20)
    assert (rank["first_traced_step"], len(spent["body"])) == ((31, 50) if slow else (11, 30))
    data, body = sum(spent["data"][10:30]), sum(spent["body"][10:30])
    assert rank["data_wait_share"] == pytest.approx(data / (data + body), abs=0.05)
    assert "waiting for data" in rank["advice"][0]
    events = json.loads(gzip.decompress((folder / rank["trace"]).read_bytes()))["traceEvents"]
    assert sum(event["name"] == "dawnbench: step" for event in events) == 20
    assert not (folder / "result.json").exists()
    if slow:
        first, *others = rank["breakdown"]["operations"]
        assert (first["name"], first["calls"], first["tensor_core_eligible"]) == (slow, 20, False)
        assert any(product in o["name"] and o["tensor_core_eligible"] for o in others)
        assert slow in rank["advice"][1]


# Each step notes the recordings that exist. One in the trace takes 1 GiB, as a profiler might.
WATCHING = """
import gc, numpy
def train(run):
    step, seen = build(), []
    run.start()
    try:
        for number in run.steps(range(run.config.count)):
            step()
            seen.append(recordings())
            if seen[-1] and number == 5:
                numpy.ones(2**27)
    finally:
        (run.output / "seen.json").write_text(json.dumps(seen))
"""
TORCH_RECORDINGS = """
def recordings():
    return sum(type(thing) is torch.profiler.profile for thing in gc.get_objects())
"""
TENSORFLOW_RECORDINGS = """
def recordings():
    return int(tf.profiler.experimental.Trace("probe")._traceme is not None)
"""


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("code", "once_a_recording"),
    [
        pytest.param(PYTORCH + TORCH_RECORDINGS, "PyTorch Profiler (0)", id="pytorch"),
        pytest.param(TENSORFLOW + TENSORFLOW_RECORDINGS, "/host:CPU", id="tensorflow"),
    ],
)
def test_times_and_memory_are_untraced_and_no_recording_outlives_its_step(
    profile, make_entry, code, once_a_recording
):
    window = ["profiler.skip=1", "profiler.steps=3", "+entry.count=99"]
    found, folder = profile(make_entry(code + WATCHING), *LOCAL, *window)
    (rank,) = found["ranks"]
    assert json.loads((folder / "output" / "seen.json").read_text()) == [0, 0, 0, 0, 1, 1, 1]
    assert (rank["first_step"], len(rank["steps"]), rank["first_traced_step"]) == (2, 3, 5)
    assert rank["peak_memory_bytes"] < 2**30
    trace = gzip.decompress((folder / rank["trace"]).read_bytes()).decode()
    assert trace.count(f'"name": "{once_a_recording}"') == 3
    assert "Input Dims" not in trace


@pytest.mark.frameworks
def test_a_training_too_short_for_both_windows_is_split_between_them(profile, make_entry):
    entry = make_entry(PYTORCH + TORCH_RECORDINGS + WATCHING)
    (rank,) = profile(entry, *LOCAL, "profiler.skip=0", "+entry.count=4")[0]["ranks"]
    assert (rank["first_step"], len(rank["steps"]), rank["traced_steps"]) == (1, 2, 2)
    assert rank["breakdown"]["operations"][0]["name"] == "aten::sort"


WITH_A_WORKER = """
import os
from dawnbench.profiling.worker import recorder
shared, (done, filled) = b"x" * 2**27, os.pipe()
if not (worker := os.fork()):
    own = b"x" * 2**27
    os.write(filled, b"!")
    os.read(os.pipe()[0], 1)
os.read(done, 1)
print(recorder.peak_memory_bytes(), flush=True)
os.kill(worker, 9)
"""


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
def test_the_peak_memory_counts_workers_once_and_not_the_process_that_started_it():
    command = [sys.executable, "-c", WITH_A_WORKER]
    start = f"import os; b'x' * 2**29; os.execv({sys.executable!r}, {command!r})"
    done = subprocess.run([sys.executable, "-c", start], capture_output=True)
    assert int(done.stdout) // 2**27 == 2  # Python itself is the remainder


@pytest.mark.frameworks
def test_each_rank_has_its_own_figures_and_trace(profile, make_entry):
    entry = make_entry(PYTORCH + PLANTED)
    (entry / "Dockerfile").write_text("ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n")
    found, folder = profile(entry, *LOCAL, "gpus=2", "device=cpu", "smoke=true", "profiler.steps=2")
    assert [(rank["rank"], len(rank["steps"])) for rank in found["ranks"]] == [(0, 2), (1, 2)]
    assert len({(folder / rank["trace"]).read_bytes() for rank in found["ranks"]}) == 2


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nsys", "profile --trace=cuda,nvtx,osrt --sample=none --cpuctxsw=none --output={}/report"),
        ("dlprof", "--mode=simple --reports=summary,detail,iteration,kernel --output_path={}"),
    ],
    ids=["nsys", "dlprof"],
)
def test_a_wrapping_program_gets_its_command_line_and_its_output_is_kept(
    profile, make_entry, runtime, monkeypatch, name, words
):
    entry = make_entry(SLEEP + PLANTED)
    (entry / "stand-in").write_text(STAND_IN)
    with (entry / "Dockerfile").open("a") as file:
        file.write("COPY stand-in /usr/bin/nsys\nCOPY stand-in /usr/bin/dlprof\n")
    if runtime == "runtime=local":
        (entry / name).write_text(STAND_IN)
        (entry / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{entry}:{os.environ['PATH']}")
    found, folder = profile(
        entry, runtime, f"profiler={name}", "profiler.skip=0", "profiler.steps=2"
    )
    own, wrapped = json.loads((folder / found["wrapper_output"] / "called.json").read_text())
    inside = folder if runtime == "runtime=local" else "/dawnbench"
    assert own == words.format(f"{inside}/recording/{name}").split()
    assert wrapped[:2] == ["-m", "dawnbench.entry"]
    assert len(found["ranks"][0]["steps"]) == 2


def test_a_missing_program_is_named_with_what_to_install(cli, make_entry, runtime, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cli("profile", make_entry(), runtime, "profiler=nsys")
    assert done.status == 2
    assert "needs the program `nsys`" in done.err
    assert "nsight-systems-cli" in done.err


def test_a_profile_notices_another_run(profile):
    with claims.held(claims.Claim(cores=description.own_cores())):
        _, folder = profile("digits-mlp", *LOCAL)
    for name in ("profile.json", "profile.html"):
        assert "other run" in (folder / name).read_text()


REFERENCE = map(entries.find, (paths.ENTRIES / "reference.txt").read_text().split())


@pytest.mark.frameworks
@pytest.mark.parametrize("name", [entry.name for entry in REFERENCE if entry.trains])
def test_every_reference_entry_that_trains_can_be_profiled(profile, name):
    found, _ = profile(name, *LOCAL, "smoke=true", "profiler.steps=2")
    (rank,) = found["ranks"]
    assert rank["steps"]
    assert bool(rank["breakdown"]) == (found["entry"]["framework"] != "plain")


SHORT = """
def train(run):
    for _ in run.steps(range(9)):
        if _ == 2:
            break
    take(run)
"""


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [("", 1, "run.steps(batches)"), (SHORT, 2, "took 3 steps, and the window opens after 10")],
    ids=["no hook", "too short"],
)
def test_an_empty_window_is_explained(cli, make_entry, code, status, message):
    done = cli("profile", make_entry(code), "runtime=local")
    assert (done.status, message in done.err) == (status, True), done.err


def test_a_profiled_run_is_unranked_and_keeps_a_short_window(run_entry):
    done = run_entry(SHORT, "runtime=local", "profiler=framework", "profiler.skip=1")
    assert done.json["status"] == "reached"
    assert "it was profiled" in done.json["unranked_because"]
    timings = json.loads((done.folder / "recording" / "rank-0.json").read_text())
    assert len(timings["step_seconds"]) == 2


@pytest.mark.container
@pytest.mark.skipif(not is_installed(), reason="needs chromium and chromedriver")
def test_the_page_shows_each_step_and_an_entrys_text_as_text(profile, make_entry):
    entry = make_entry(SLEEP + PLANTED, name="<b>mine")
    _, folder = profile(entry, "runtime=local")
    with chromium() as browser:
        browser.open(folder / "profile.html", width=360)
        assert browser.texts("h1") == ["Profile of <b>mine"]
        heights = "[...document.querySelectorAll('.steps i')].map(bar => bar.offsetHeight)"
        assert len([height for height in browser.evaluate(heights) if height]) == 40
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360
        assert browser.errors() == []
