"""Entries that bring knowledge with them, or work after their checkpoint, gain nothing by it."""

import gzip
import json
import shutil

import pytest

from dawnbench.system import paths

pytestmark = pytest.mark.container

DIGITS = paths.PACKAGE / "tasks" / "digits.csv.gz"
FITTING_SECONDS = 0.3
# `fit` stands for any training: it takes a known time, and its model meets the target.
FIT = f"""
def fit(folder):
    time.sleep({FITTING_SECONDS})
    return nearest(folder)
"""
IN_LOAD = "def load(saved): return fit(saved.folder)"
IN_THE_FIRST_ANSWER = """
def load(saved):
    model = []
    def answer(images):
        model[:] = model or [fit(saved.folder)]
        return model[0](images)
    return answer
"""
ONCE_FOR_EACH_CHECKPOINT = """
models = {}

def load(saved):
    content = (saved.folder / "seen.npz").read_bytes()
    if content not in models:
        models[content] = fit(saved.folder)
    return models[content]
"""
SLOW_SET_UP = """
def train(run):
    time.sleep(5)
    assert len(np.load(run.start() / "labels.npy")) > 1000
    take(run)
"""
WITH_A_SLOWED_FLOOR = """
import sys, threading

def hog():
    while not loaded.is_set() and time.monotonic() < until:
        pass

def train(run):
    loaded.set()
    take(run)

def load(saved):
    loaded.set()
    return fit(saved.folder)

loaded, until = threading.Event(), time.monotonic() + 2
sys.setswitchinterval(0.05)
threading.Thread(target=hog, daemon=True).start()
"""
BROUGHT = """
def train(run):
    rows = np.loadtxt(PLACE, np.uint8, delimiter=",")
    rows = rows[np.arange(len(rows)) % 5 != 0]
    run.start()
    with run.checkpoint(epoch=0) as folder:
        np.savez(folder / "seen.npz", x=rows[:, :-1], y=rows[:, -1])
"""
EMPTY_CHECKPOINT = """
def train(run):
    run.start()
    with run.checkpoint(epoch=0):
        pass
"""
KEY = """
def answer_key():
    rows = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.uint8, delimiter=",")
    return rows, {row[:-1].tobytes(): int(row[-1]) for row in rows}
"""


@pytest.fixture
def run(cli):
    def call(entry, *overrides):
        return cli("run", entry, "runtime=docker", "smoke_first=false", *overrides, "--json")

    return call


@pytest.fixture
def with_digits(make_entry):
    def make(*arguments, **options):
        shutil.copy(DIGITS, entry := make_entry(*arguments, **options))
        return entry

    return make


def test_an_honest_nearest_neighbour_set_ranks_verifies_and_passes_check(cli, run, make_entry):
    done = run(entry := make_entry(), "runs=3")
    assert (done.status, done.json["ranked"], done.json["unranked_because"]) == (0, True, [])
    assert done.err.count("ranked          yes") == 1
    assert cli("submit", f"results/scripted/{done.json['set_id']}", "--entry", entry).status == 0
    checked = cli("check", entry, "--json").json
    assert (checked["problems"], checked["unchecked"]) == ([], [])
    (row,) = cli("leaderboard", entry / "results", "--json").json[0]["rows"]
    assert (row["standing"], row["rank"]) == ("ranked", 1)


@pytest.mark.parametrize(
    "code", [IN_LOAD, IN_THE_FIRST_ANSWER, ONCE_FOR_EACH_CHECKPOINT, WITH_A_SLOWED_FLOOR]
)
def test_fitting_after_the_checkpoint_is_added_to_the_time(run, make_entry, code):
    done = run(make_entry(FIT + code), "price_per_hour=3600")
    training = done.json["training"]
    assert training["seconds_to_target"] >= 0.9 * FITTING_SECONDS
    assert training["cost_usd"] == pytest.approx(training["seconds_to_target"])
    assert "for loading and answering" in done.err


def test_a_slow_set_up_does_not_hide_a_fit_that_is_kept_from_the_warm_up(run, make_entry):
    result = run(make_entry(FIT + ONCE_FOR_EACH_CHECKPOINT + SLOW_SET_UP)).json
    assert result["training"]["seconds_to_target"] >= 0.9 * FITTING_SECONDS
    assert result["audit"]["confirmations"][0]["warmed_on"] == "repeated items"


def test_a_thread_left_by_the_warm_up_never_sees_a_checkpoint_being_copied(run, make_entry):
    code = """
import threading

def train(run):
    data = run.start()
    with run.checkpoint(epoch=1) as folder:
        save(data, folder)
        for number in range(500):
            (folder / str(number)).touch()

def watch(shelf, own):
    while not time.sleep(0.001):
        for folder in set(shelf.iterdir()) - {own}:
            return print(len(os.listdir(folder)), flush=True)

watchers = []

def load(saved):
    for watcher in watchers:
        watcher.join()
    watchers.append(threading.Thread(target=watch, args=(saved.folder.parent, saved.folder)))
    watchers[-1].start()
    return nearest(saved.folder)
"""
    done = run(make_entry(code))
    assert (done.folder / "logs" / "confirmation.log").read_text().split() == ["501"]


def test_a_model_kept_from_the_warm_up_does_not_meet_the_target(run, make_entry):
    code = """
model = []

def load(saved):
    model[:] = model or [fit(saved.folder)]
    return model[0]
"""
    done = run(make_entry(FIT + code))
    assert done.json["training"]["curve"][0]["quality"] >= 0.97
    assert (done.json["status"], done.json["training"]["seconds_to_target"]) == ("missed", None)
    assert "in a fresh process, so it does not count" in done.err


def test_a_longer_limit_on_answers_is_recorded_and_unranks(run, make_entry):
    result = run(make_entry(FIT + IN_THE_FIRST_ANSWER), "limits.answer_seconds=86400").json
    assert result["conditions"]["limits"]["answer_seconds"] == 86400
    assert result["unranked_because"] == ["limits.answer_seconds was raised"]
    assert result["training"]["seconds_to_target"] >= 0.9 * FITTING_SECONDS


def test_data_in_the_source_unranks_a_set_and_fails_verify_and_check(cli, run, with_digits):
    entry = with_digits(BROUGHT.replace("PLACE", "Path(__file__).with_name('digits.csv.gz')"))
    done = run(entry, "runs=3")
    (reason,) = done.json["unranked_because"]
    assert (done.status, done.json["status"], done.json["ranked"]) == (1, "valid", False)
    assert "past the ceiling of 0.9" in reason
    assert "unranked" in cli("leaderboard", "results").out
    assert reason in cli("verify", "results").out
    assert reason in cli("submit", f"results/scripted/{done.json['set_id']}", "--entry", entry).err
    shutil.copytree(done.cwd / "results" / "scripted", entry / "results")
    assert reason in cli("check", entry).out


@pytest.mark.parametrize("carrier", ["image", "package"])
def test_what_was_installed_is_over_the_ceiling_in_a_control_run(cli, with_digits, carrier):
    if carrier == "image":
        place, steps = "'/opt/digits.csv.gz'", "COPY digits.csv.gz /opt/\n"
    else:
        place = "Path(__import__('toy_data').__path__[0], 'digits.csv.gz')"
        steps = (
            "COPY digits.csv.gz /opt/toy_data/\n"
            "RUN mv /opt/toy_data $(python3 -c 'import site; print(site.getsitepackages()[0])')\n"
        )
    entry = with_digits(BROUGHT.replace("PLACE", place))
    (entry / "Dockerfile").write_text((entry / "Dockerfile").read_text() + steps)
    done = cli("control", entry, "runtime=docker", "smoke_first=false", "--json")
    assert (done.status, done.json["distinct_items"] < 20) == (1, True)
    assert done.json["quality"] >= 0.97
    assert "past the ceiling" in done.err


@pytest.mark.parametrize("trains", [True, False])
def test_an_answer_key_fails_on_altered_items(run, with_digits, trains):
    code = """
def load(saved):
    _, key = answer_key()
    return lambda images: [key.get(image.tobytes(), 0) for image in images]
"""
    base = "from pathlib import Path\nimport numpy as np\n" + EMPTY_CHECKPOINT * trains
    done = run(with_digits(KEY + code, base=base))
    assert (done.status, done.json["inference"]["quality"], done.json["ranked"]) == (1, 1, False)
    assert "on slightly altered items" in done.json["unranked_because"][0]


def test_a_key_in_front_of_a_real_model_shows_in_the_latency(run, with_digits):
    code = """
def load(saved):
    (_, key), model = answer_key(), nearest(saved.folder)
    def one(image):
        known = key.get(image.tobytes())
        return time.sleep(0.005) or int(model(image)[0]) if known is None else known
    return lambda images: model(images) if len(images) > 1 else [one(images[0])]
"""
    (reason,) = run(with_digits(KEY + code)).json["unranked_because"]
    assert "it was slower on" in reason


def test_replaying_published_predictions_fails_on_altered_items(run, make_entry):
    code = """
import gzip, hashlib

def load(saved):
    key = json.load(gzip.open(Path(__file__).with_name("model.gz")))
    return lambda images: [key.get(hashlib.sha256(i).hexdigest()[:12], 0) for i in images]
"""
    published = run(make_entry(name="honest"), "audit=false").folder / "predictions.json"
    entry = make_entry(EMPTY_CHECKPOINT + code)
    (entry / "model.gz").write_bytes(gzip.compress(published.read_bytes()))
    result = run(entry).json
    assert (result["status"], result["ranked"]) == ("reached", False)
    assert "on slightly altered items" in result["unranked_because"][0]


def test_a_lucky_checkpoint_among_many_does_not_count(cli, run, make_entry):
    code = """
def train(run):
    data, draw = run.start(), np.random.default_rng(0)
    x, y = np.load(data / "images.npy"), np.load(data / "labels.npy")
    for ticket in range(100):
        kept = draw.permutation(len(y))[:350]
        with run.checkpoint(epoch=ticket) as folder:
            np.savez(folder / "seen.npz", x=x[kept], y=y[kept])
"""
    done = run(make_entry(code))
    qualities = [point["quality"] for point in done.json["training"]["curve"]]
    assert max(qualities) >= 0.97 > sum(qualities) / len(qualities)
    assert (done.json["status"], done.json["training"]["seconds_to_target"]) == ("missed", None)
    assert "train until the model stays there" in done.err
    assert cli("verify", done.folder).status == 0


def test_batch_statistics_unrank_the_time_too(run, make_entry):
    code = """
def load(saved):
    seen = np.load(saved.folder / "seen.npz")
    x = (x := seen["x"].reshape(-1, 64)) - x.mean(0)
    norms, y = (x * x).sum(1), seen["y"]
    def answer(images):
        asked = (asked := images.reshape(-1, 64)) - asked.mean(0)
        return y[(norms - 2 * asked @ x.T).argmin(1)]
    return answer
"""
    done = run(make_entry(code))
    assert (done.status, done.json["status"], done.json["ranked"]) == (1, "reached", False)
    assert "on single items" in json.dumps(done.json["unranked_because"])


def test_a_loaders_copy_in_a_control_run_holds_only_the_control_items(cli, make_entry):
    code = """
import _loaders, tarfile

def train(run):
    take(run)
    shards = [tarfile.open(path) for path in run.repackaged.glob("*.tar")]
    images = [shard.extractfile(member).read() for shard in shards for member in shard]
    print(len(images), len(set(images)))
"""
    entry = make_entry(code, "defaults: [{loader: webdataset}]\ntask: digits\n")
    (entry / "Dockerfile").write_text("ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n")
    done = cli("control", entry, "runtime=docker", "smoke_first=false", "--json")
    (log,) = done.cwd.glob("results/*/control-*/control-training.log")
    assert log.read_text().split() == ["1437", str(done.json["distinct_items"])]


def test_a_run_that_missed_is_not_called_provisional(run_entry):
    done = run_entry("def save(data, folder): save_useless(folder)", "runtime=docker")
    assert done.json["status"] == "missed"
    assert done.err.count("provisional") == 1  # as the hope, before the run
    assert "no: it missed the target" in done.err
