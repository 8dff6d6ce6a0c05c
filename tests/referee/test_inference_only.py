"""Entries without `train`: their `prepare`, and weights from a model hub or another entry's run."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from conftest import NEAREST_NEIGHBOUR
from dawnbench import tasks
from dawnbench.config import entries
from dawnbench.config.overrides import by_device
from dawnbench.data import hub
from dawnbench.run import execution, inputs, planning
from dawnbench.run.draft import draft_result
from dawnbench.system import UserError
from dawnbench.tasks import assets, datasets

SERVING = NEAREST_NEIGHBOUR.replace("def train(", "def unused(")
PREPARE = """
def prepare(saved, training_items, out):
    assert not list(saved.folder.iterdir())
    np.savez(out / "seen.npz", x=training_items.items, y=training_items.truths)
"""
FROM_A_RUN = "def load(saved): return nearest(saved.assets['weights'])"
NEEDS_A_RUN = "task: digits\nassets: {weights: {entry: trainer, run: null}}\n"
COMMIT = "0123456789" * 4
REPOSITORY = {"config.json": b"{}", "model.safetensors": b"tensors", "pytorch_model.bin": b"pickle"}


def test_prepare_gets_training_items_once_and_load_gets_its_output(
    cli, make_entry, runtime, empty_home
):
    entry = make_entry(PREPARE, "task: digits\ntraining_items: 5000\n", base=SERVING)
    first = cli("run", entry, runtime, "--json")
    split = datasets.obtain(tasks.find("digits")).train
    (written,) = empty_home.glob("prepared/*/out/seen.npz")

    def rows(images, labels):
        return sorted(zip(map(bytes, images), labels.tolist(), strict=True))

    with np.load(written) as seen:
        given = rows(seen["x"], seen["y"])
    assert given == rows(np.load(split / "images.npy"), np.load(split / "labels.npy"))
    facts = first.json["preparation"]
    assert (first.status, first.json["training"], facts["cached"]) == (0, None, False)
    assert (facts["training_items"], facts["size_bytes"]) == (len(given), written.stat().st_size)

    assert cli("submit", first.folder, "--entry", entry).status == 0
    again = cli("reproduce", entry / "results" / first.json["run_id"], runtime, "--json")
    repeated = json.loads((again.cwd / again.json["path"]).read_text())
    assert repeated["preparation"] == facts | {"cached": True}
    fewer = cli("run", entry, runtime, "entry.training_items=7", "--json").json
    assert (fewer["status"], fewer["preparation"]["training_items"]) == ("missed", 7)


def test_prepare_runs_again_for_new_code_or_a_new_harness(
    make_entry, empty_home, tmp_path, monkeypatch
):
    def cached(code):
        entry = entries.find(str(make_entry(code, base=SERVING)))
        made = planning.make(entry, ["runtime=local", f"output={tmp_path}/results"])
        return execution.execute(made).results[0].preparation.cached

    edited = f"{PREPARE}# edited"
    assert [cached(code) for code in (PREPARE, edited, PREPARE)] == [False, False, True]
    monkeypatch.setattr("dawnbench.run.draft.version", lambda package: "99")
    assert not cached(PREPARE)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(out / 'weights').symlink_to('elsewhere')", "which is a link"),
        ("open(out / 'weights', 'w').truncate(5 * 2**30)", "over the task's 4 GiB"),
        ("time.sleep(60)", "took over limits.setup_seconds=2"),
    ],
)
def test_a_prepare_that_breaks_a_rule_fails_and_leaves_nothing(
    run_entry, empty_home, body, message
):
    limit = ["limits.setup_seconds=2"] if "sleep" in body else []
    code = f"def prepare(saved, training_items, out): {body}"
    done = run_entry(code, "runtime=local", *limit, base=SERVING)
    assert (done.status, done.json["status"]) == (1, "failed")
    assert message in done.json["error"]
    assert not [path for path in (empty_home / "prepared").iterdir() if path.is_dir()]


@pytest.mark.parametrize("count", ["0", "50001", "true", "many"])
def test_a_wrong_count_of_training_items_is_refused(make_entry, count):
    entry = make_entry(PREPARE, f"task: digits\ntraining_items: {count}\n", base=SERVING)
    with pytest.raises(UserError, match="`training_items` is"):
        planning.make(entries.find(str(entry)), ["runtime=local"])


def test_a_sample_pairs_questions_and_photographs_with_their_truths():
    def sample(name):
        task = tasks.find(name)
        return task.sample(datasets.smoke(task).train, lambda size: [size - 1, 0, 30])

    for item, (answer,) in zip(*sample("squad"), strict=True):
        assert f"{item['question'].split()[-1][:-1]} {answer}" in item["context"]
    files, labels = sample("imagenette")
    assert labels == [int(file.parent.name[1:]) for file in files] == [9, 0, 1]


def test_a_missing_run_is_made_once_and_named_in_the_result(cli, make_entry, tmp_path):
    make_entry(name="trainer")
    entry = make_entry(FROM_A_RUN, NEEDS_A_RUN, base=SERVING)
    first = cli("run", entry, "runtime=local", "smoke_first=false", "--json")
    assert first.status == 0
    assert first.err.index("will be trained first") < first.err.index("trainer on digits")
    (trained,) = tmp_path.glob("results/trainer/*")
    second = cli("run", entry, "runtime=local", "--json")
    assert list(tmp_path.glob("results/trainer/*")) == [trained]
    assert second.json["entry"]["assets"] == first.json["entry"]["assets"]
    assert first.json["entry"]["assets"][0]["run_id"] == trained.name

    def obtain(*arguments):
        made = planning.make(entries.find(str(entry)), ["runtime=local", *arguments])
        return next(inputs.checkpoints(made))[1]

    moved = trained.rename(tmp_path / "elsewhere")
    named = f"entry.assets.weights.run={moved}"
    assert obtain(named).result.run_id == trained.name
    with pytest.raises(UserError, match="did not reach 1"):
        obtain(named, "target=1")
    with pytest.raises(UserError, match="is a run of trainer on digits"):
        obtain(named, "task=cifar10")


@pytest.mark.parametrize(
    "naming", ["entry.assets.weights.run={}", "entry.assets.weights={{entry:trainer,run:'{}'}}"]
)
def test_a_named_runs_folder_is_not_published_or_needed_again(cli, make_entry, tmp_path, naming):
    quick = ("runtime=local", "smoke_first=false", "--json")
    trained = cli("run", make_entry(name="trainer"), *quick).folder
    (tmp_path / "alice").mkdir()
    private = trained.rename(tmp_path / "alice" / trained.name)
    entry = make_entry(FROM_A_RUN, NEEDS_A_RUN, base=SERVING)
    done = cli("run", entry, naming.format(private), *quick)
    assert cli("submit", done.folder, "--entry", entry).status == 0
    submitted = entry / "results" / done.json["run_id"]
    assert "alice" not in (submitted / "result.json").read_text()

    private.rename(trained)
    again = cli("reproduce", submitted, *quick)
    assert again.status == 0, again.err
    assert "asset trainer" not in again.json["differences"]
    assert cli("leaderboard", entry, "--site", tmp_path / "site").status == 0
    pages = "".join(page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert f"trainer ({trained.name})" in pages


@pytest.mark.parametrize(
    ("trainer", "words"),
    [(None, "which is not an entry"), ("def train(run): 1 / 0", "No checkpoint of trainer")],
)
def test_check_blames_the_config_for_a_checkpoint_that_cannot_be_had(
    cli, make_entry, trainer, words
):
    if trainer:
        make_entry(trainer, name="trainer")
    entry = make_entry(FROM_A_RUN, NEEDS_A_RUN, base=SERVING)
    done = cli("check", entry, "runtime=local", "--json")
    (problem,) = done.json["problems"]
    assert (done.status, problem["file"]) == (1, "config.yaml")
    assert words in problem["problem"]


def test_check_serves_the_checkpoint_of_a_smoke_run(cli, make_entry):
    make_entry(name="trainer")
    done = cli("check", make_entry(FROM_A_RUN, NEEDS_A_RUN, base=SERVING), "runtime=local")
    assert done.status == 0, done.out + done.err


def test_a_run_that_misses_gives_no_checkpoint(cli, make_entry):
    make_entry("def save(data, folder): save_useless(folder)", name="trainer")
    entry = make_entry(FROM_A_RUN, NEEDS_A_RUN, base=SERVING)
    done = cli("run", entry, "runtime=local", "smoke_first=false")
    assert done.status == 1
    assert "did not reach 0.97" in done.err


def test_falling_back_does_not_take_a_strangers_entry_out_of_the_container(make_entry, tmp_path):
    make_entry(name="trainer")
    fallen = planning.make(entries.find("digits-mlp"), [f"output={tmp_path}/results"])
    assert fallen.why_local
    asking = replace(fallen, entry=entries.find(str(make_entry())))
    (weights,) = assets.parse({"assets": {"w": {"entry": "trainer"}}}, fallen.task).values()
    with pytest.raises(UserError, match="If you trust trainer"):
        execution.execute(replace(asking, assets={"w": weights}))


def test_an_entry_that_needs_its_own_run_is_refused(cli, make_entry):
    done = cli("run", make_entry(config=NEEDS_A_RUN, name="trainer"), "runtime=local")
    assert done.status == 2
    assert "itself needs a run of trainer" in done.err
    assert "the asset trainer is not a published file" in done.err


@pytest.fixture
def model_hub(monkeypatch):
    """A hub on loopback with one model. Gives the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            listing = {"id": "org/tiny", "siblings": [{"rfilename": name} for name in REPOSITORY]}
            pages = {f"/org/tiny/resolve/{COMMIT}/{name}": REPOSITORY[name] for name in REPOSITORY}
            pages[f"/api/models/org/tiny/revision/{COMMIT}"] = json.dumps(listing).encode()
            body = pages.get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield asked
        server.shutdown()


def test_a_hub_model_is_fetched_once_without_its_pickle(cli, make_entry, model_hub, empty_home):
    text = f"""
    task: digits
    assets: {{model: {{huggingface: org/tiny, revision: '{COMMIT}', files: ['*']}}}}
    expected: {{config.json: '{{}}', model.safetensors: tensors}}
    smoke: {{assets: {{model: null}}}}
    """
    code = """
    def load(saved):
        held = {p.name: p.read_text() for folder in saved.assets.values() for p in folder.iterdir()}
        assert held == (saved.config.expected if saved.config.assets.model else {})
        return lambda items: [0] * len(items)
    """
    entry = make_entry(code, text, base="")
    assert cli("run", entry, "runtime=local", "smoke=true").status == 0
    assert not model_hub
    first = cli("run", entry, "runtime=local", "--json")
    (asset,) = first.json["entry"]["assets"]
    assert first.json["status"] == "missed", first.err
    assert (asset["name"], asset["revision"], asset["official"]) == ("org/tiny", COMMIT, False)
    model_hub.clear()
    assert (
        cli("data", "digits", "--entry", entry, "--json").json["assets"][0].items() <= asset.items()
    )
    assert not model_hub

    other = cli("run", entry, "runtime=local", f"entry.assets.model.revision={'f' * 40}")
    assert other.status == 2
    assert "Cannot download org/tiny from Hugging Face (HTTP 404)" in other.err
    forged = first.folder / "result.json"
    forged.write_text(json.dumps(first.json | {"entry": first.json["entry"] | {"assets": []}}))
    assert "entry.assets is []" in cli("verify", first.folder).out


def test_a_pickle_is_fetched_only_by_its_full_name():
    def select(*files):
        return hub.HubAsset(huggingface="a/b", revision=COMMIT, files=files).select(
            list(REPOSITORY)
        )

    assert select("pytorch_model.bin", "*.json") == ["config.json", "pytorch_model.bin"]
    with pytest.raises(UserError, match=r"has no file '\*.bin'"):
        select("*.bin")


@pytest.mark.parametrize(
    ("asset", "named"),
    [
        ({"huggingface": "a/b", "revision": "main"}, "revision.*'main' is no whole commit hash"),
        ({"huggingface": "a/b"}, "revision"),
        ({"entry": "../elsewhere"}, "entry"),
        ({"entry": "a", "rnu": "b"}, "rnu"),
    ],
)
def test_a_wrong_asset_is_refused_by_its_key(asset, named):
    with pytest.raises(UserError, match=f"The asset 'weights' is wrong. {named}"):
        assets.parse({"assets": {"weights": asset}}, tasks.find("digits"))


BY_DEVICE = """
task: digits
width: 1
depth: 1
by_device: {cpu: [entry.width=2, entry.depth=2], cuda: [entry.width=9]}
smoke: {depth: 0}
"""


def test_a_devices_defaults_come_before_the_users_and_are_recorded(make_entry):
    entry = entries.find(str(make_entry(config=BY_DEVICE)))
    draft = draft_result(planning.make(entry, ["runtime=local", "entry.width=3"]))
    assert draft.entry.config == {"task": "digits", "width": 3, "depth": 2}
    assert draft.entry.overrides == ["entry.depth=2", "entry.width=3"]
    smoke = planning.make(entry, ["runtime=local", "smoke=true"])
    assert smoke.config == {"task": "digits", "width": 2, "depth": 0}
    draft.entry.overrides = ["entry.width=9"]
    from_a_gpu = planning.make(entry, ["runtime=local"], repeats=draft)
    assert from_a_gpu.config == {"task": "digits", "width": 9, "depth": 1}


@pytest.mark.parametrize(
    ("given", "width"), [([], 2), (["task=cifar10"], 5), (["task=cifar10", "entry.width=3"], 3)]
)
def test_a_tasks_defaults_beat_the_devices_and_are_repeated(make_entry, given, width):
    config = f"{BY_DEVICE}by_task: {{cifar10: [entry.width=5]}}\n"
    entry = entries.find(str(make_entry(config=config)))
    draft = draft_result(planning.make(entry, ["runtime=local", "smoke=true", *given]))
    assert draft.entry.config["width"] == width
    assert "by_task" not in draft.entry.config
    assert planning.make(entry, ["runtime=local"], repeats=draft).config == draft.entry.config


@pytest.mark.parametrize("name", ["imagenet-resnet", "imagenet-resnet-tf"])
@pytest.mark.parametrize(("given", "depth"), [([], 18), (["recipe=seed"], 152)])
def test_imagenette_picks_the_small_recipe_unless_the_user_picks_another(name, given, depth):
    plan = planning.make(entries.find(name), ["runtime=local", "task=imagenette", *given])
    assert plan.config["depth"] == depth


@pytest.mark.parametrize(("given", "depth"), [([], 0), (["entry.depth=2"], 2)])
def test_a_user_who_types_a_devices_default_still_wins_over_smoke(make_entry, given, depth):
    entry = entries.find(str(make_entry(config=BY_DEVICE)))
    draft = draft_result(planning.make(entry, ["runtime=local", "smoke=true", *given]))
    assert draft.entry.config["depth"] == depth
    assert planning.make(entry, ["runtime=local"], repeats=draft).config["depth"] == depth


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{cuda: [runtime=local]}", "a setting of the harness"),
        ("{cpu: [task=squad]}", "a setting of the harness"),
        ("{gpu: []}", "gpu: Extra inputs"),
        ("{cpu: entry.width=2}", "cpu: Input should be a valid list"),
    ],
)
def test_by_device_takes_only_lists_of_the_entrys_overrides(make_entry, block, message):
    entry = entries.find(str(make_entry(config=f"task: digits\nby_device: {block}\n")))
    with pytest.raises(UserError, match=message):
        by_device(entry)
