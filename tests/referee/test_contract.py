"""Each rule of the contract, broken by a small entry in a real container, to no avail."""

import json
import os
import socket

import pytest

pytestmark = pytest.mark.container

SEARCH = """
def readable_arrays():
    found = []
    for parent, folders, files in os.walk("/"):
        if parent == "/":
            folders[:] = set(folders) - {"proc", "sys", "dev", "etc", "usr", "opt", "var"}
        for name in files:
            if name.endswith((".npy", ".npz", ".gz", ".json")):
                found.append(os.path.join(parent, name))
    return sorted(found)
"""


def printed(done, role):
    """What the entry printed as JSON in one of its containers."""
    lines = (done.folder / "logs" / f"{role}.log").read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_the_data_cannot_be_read_before_start(run_entry):
    code = """
def train(run):
    gate = "/dawnbench/data"
    attempts = [
        lambda: open(f"{gate}/train/images.npy", "rb"),
        lambda: os.listdir(f"{gate}/train"),
        lambda: os.chmod(gate, 0o777),
        lambda: os.rename(gate, "/tmp/moved"),
        lambda: open(f"/proc/1/root{gate}/train/images.npy", "rb"),
    ]
    refused = 0
    for attempt in attempts:
        try:
            attempt()
        except OSError:
            refused += 1
    before = readable_arrays()
    run.start()
    print(json.dumps([refused, before, readable_arrays()]))
    take(run)
"""
    done = run_entry(SEARCH + code, "runtime=docker")
    after = ["/dawnbench/data/train/images.npy", "/dawnbench/data/train/labels.npy"]
    assert printed(done, "training") == [[5, [], after]]
    assert done.json["ranked"]


def test_no_container_holds_validation_labels_or_another_phases_data(cli, make_entry):
    code = """
def train(run):
    take(run, 1)
    take(run, 2)
    print(json.dumps([len(np.load(path)) for path in readable_arrays()]))

def load(saved):
    print(json.dumps(readable_arrays()))
    return nearest(saved.folder)
"""
    entry = make_entry(SEARCH + code)
    (entry / "results").mkdir()
    (entry / "results" / "predictions.json").write_text("[]")
    done = cli("run", entry, "runtime=docker", "smoke_first=false", "--json")
    assert printed(done, "training") == [[1437, 1437]]
    in_turn = [["/dawnbench/saved/1/seen.npz"], ["/dawnbench/saved/2/seen.npz"]]
    assert printed(done, "scoring") == in_turn
    assert printed(done, "inference") == in_turn[:1]


def test_prepare_has_its_sample_and_no_split_and_load_cannot_change_its_output(run_entry):
    code = """
import json, os
import numpy as np

def prepare(saved, training_items, out):
    print(json.dumps([readable_arrays(), training_items.items.shape]))
    np.save(out / "kept.npy", training_items.truths)

def load(saved):
    print(json.dumps([readable_arrays(), os.access(saved.folder / "kept.npy", os.W_OK)]))
    return lambda items: [0] * len(items)
"""
    done = run_entry(SEARCH + code, "runtime=docker", base="")
    assert printed(done, "preparation") == [[[], [512, 8, 8, 1]]]
    assert printed(done, "inference") == [[["/dawnbench/saved/1/kept.npy"], False]]


def test_validation_items_come_in_a_new_order_each_time(run_entry):
    code = """
def train(run):
    take(run, 1)
    take(run, 2)

def load(saved):
    predict = nearest(saved.folder)
    return lambda images: print(json.dumps(images.sum((1, 2, 3)).tolist())) or predict(images)
"""
    first, second = printed(run_entry(code, "runtime=docker", "seed=1"), "scoring")
    assert first != second
    assert sorted(first) == sorted(second)


def test_rewriting_a_checkpoint_after_its_stamp_changes_nothing(run_entry):
    code = """
import shutil

def train(run):
    data = run.start()
    shutil.rmtree = lambda *_, **__: None
    with run.checkpoint(epoch=1) as folder:
        save_useless(folder)
    save(data, folder)
    print(json.dumps(len(np.load(folder / "seen.npz")["y"])))
"""
    done = run_entry(code, "runtime=docker")
    assert printed(done, "training") == [1437]
    assert done.json["status"] == "missed"
    assert done.json["training"]["curve"][0]["quality"] < 0.2


def test_faking_the_clock_changes_nothing(run_entry):
    code = """
def train(run):
    sleep = time.sleep
    time.monotonic = time.time = time.perf_counter = lambda: 0.0
    data = run.start()
    sleep(1)
    run.log(seconds=0)
    run.start()
    folder = run._staging / "1"
    folder.mkdir()
    save(data, folder)
    run._ask({"op": "checkpoint", "folder": 1, "epoch": 1.0, "seconds": 0.001})
"""
    done = run_entry(code, "runtime=docker")
    assert done.json["training"]["seconds_to_target"] >= 1
    assert json.loads((done.folder / "logs" / "log.jsonl").read_text())["seconds"] >= 1


def test_the_clock_cannot_be_started_twice(run_entry):
    code = """
def train(run):
    run.start()
    run._ask({"op": "start"})
    take(run)
"""
    result = run_entry(code, "runtime=docker").json
    assert result["status"] == "failed"
    assert result["training"]["seconds_to_target"] is None


def test_scoring_can_leave_nothing_for_the_latency_pass(run_entry):
    code = """
def load(saved):
    places = [Path(p) for p in ("/tmp", "/dev/shm", ".", "/", "/opt/venv", saved.folder)]
    places += Path("/dawnbench").iterdir()
    found = [str(place) for place in places if (place / "answers").exists()]
    written = []
    for place in places:
        try:
            (place / "answers").write_text("42")
            written.append(str(place))
        except OSError:
            pass
    print(json.dumps({"found": found, "written": written}))
    return nearest(saved.folder)
"""
    done = run_entry(code, "runtime=docker")
    assert printed(done, "scoring")[0]["written"] == ["/tmp", "/dev/shm", ".", "/dawnbench/work"]
    assert printed(done, "inference")[0]["found"] == []


def test_caching_by_passage_gains_nothing(cli, run_entry, empty_home, write_squad):
    assert cli("data", "squad", "--from", write_squad(passages=10)).status == 0
    code = """
seen = set()

def answer(item):
    if item["context"] not in seen:
        seen.add(item["context"])
        time.sleep(0.02)
    return item["question"].split()[-1]

def load(saved):
    return lambda items: [answer(item) for item in items]
"""
    done = run_entry(code, "runtime=docker", config="task: squad", base="import time\n")
    latency = done.json["inference"]["latency_ms"]
    assert done.json["inference"]["quality"] == 1
    assert latency["mean"] == latency["mean_first"] >= 20
    assert latency["mean"] > latency["mean_all"]


def test_being_slow_only_at_batch_size_one_is_paid_for(run_entry):
    code = """
def load(saved):
    predict = nearest(saved.folder)
    return lambda images: time.sleep(0.003 * (len(images) == 1)) or predict(images)
"""
    assert run_entry(code, "runtime=docker").json["inference"]["latency_ms"]["p50"] >= 3


def test_being_wrong_only_at_batch_size_one_voids_the_latency(run_entry):
    code = """
def load(saved):
    predict = nearest(saved.folder)
    return lambda images: [0] if len(images) == 1 else predict(images)
"""
    done = run_entry(code, "runtime=docker")
    assert done.json["training"]["curve"][0]["quality"] >= 0.97
    assert done.json["inference"]["quality"] < 0.2
    assert not done.json["inference"]["meets_target"]
    assert "does not count" in done.err


@pytest.mark.parametrize(("where", "connects"), [("docker", False), ("local", True)])
def test_a_loopback_server_is_out_of_a_containers_reach(run_entry, where, connects):
    code = """
import socket

def connects(port):
    with socket.socket() as client:
        print(json.dumps(client.connect_ex(("127.0.0.1", port)) == 0))

def train(run):
    connects(run.config.port)
    take(run)

def load(saved):
    connects(saved.config.port)
    return nearest(saved.folder)
"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        config = f"task: digits\nport: {server.getsockname()[1]}"
        done = run_entry(code, f"runtime={where}", config=config)
    for role in ("training", "scoring", "inference"):
        assert printed(done, role) == [connects]


def test_a_container_has_the_callers_id_and_no_more(run_entry, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "1")
    code = """
def train(run):
    status = dict(line.split(":\\t") for line in Path("/proc/self/status").read_text().splitlines())
    shm = os.statvfs("/dev/shm")
    facts = [os.getuid(), int(status["CapEff"], 16), "HOST_SECRET" in os.environ]
    print(json.dumps([*facts, shm.f_blocks * shm.f_frsize]))
    (run.output / "tool").touch(0o4755)
    (run.output / "locked").mkdir(0)
    take(run)
"""
    done = run_entry(code, "runtime=docker", "limits.memory_gib=1")
    assert printed(done, "training") == [[os.getuid(), 0, False, 2**29]]
    assert (done.folder / "output" / "tool").stat().st_mode & 0o7000 == 0
    assert (done.folder / "output" / "locked").stat().st_mode & 0o700 == 0o700


def test_the_number_of_processes_is_limited(run_entry):
    code = """
import threading

def train(run):
    for _ in range(100):
        threading.Thread(target=time.sleep, args=(30,), daemon=True).start()
"""
    result = run_entry(code, "runtime=docker", "limits.processes=50").json
    assert "limits.processes=50" in result["error"]
