"""`dawnbench loaders` as its users call it."""

import json

import pytest

from dawnbench.config import groups
from dawnbench.loaders import adapters, grid, splits
from dawnbench.submissions.pinning import loose_requirements
from dawnbench.system import UserError, paths
from photos import write_photo
from planted import HERE, plant


def test_the_default_sweep_is_every_loader_on_three_data_sets(cli):
    planned = cli("loaders", "--plan", "--json").json
    assert planned["cells"] == 30
    assert planned["data"] == ["cifar10", "generated", "imagenette"]


def test_the_full_grid_has_the_remote_mode_only_with_a_bucket():
    assert "remote" not in grid.read([], full=True)[0].mode
    given, _ = grid.read(["remote=s3://mine/here", "workers=0"], full=True)
    assert ("remote" in given.mode, given.batch_size, given.workers) == (True, [16, 64, 128], [0])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("loader=pytorhc", "Did you mean 'pytorch'"),
        ("wokers=2", "Did you mean 'workers'"),
        ("mode=rank", "'ranks'"),
        ("batch_size=0", "batch_size"),
        ("data=generate", "Did you mean 'generated'"),
        ("data=squad", "has no images"),
        ("data=digits", "not in colour"),
        ("data=./nowhere", "no folder"),
        ("mode=remote", "remote=s3://"),
        ("loader=mine.yaml", "no file mine.yaml"),
    ],
)
def test_a_wrong_argument_is_named(cli, argument, message):
    done = cli("loaders", "loader=pytorch", "data=cifar10", *HERE, argument)
    assert done.status == 2 and message in done.err, done.err


def test_the_remote_mode_never_looks_for_keys_elsewhere(cli, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    done = cli("loaders", "mode=remote", "remote=s3://mine", *HERE)
    assert done.status == 2 and "AWS_ACCESS_KEY_ID" in done.err


def test_a_users_loader_does_not_leave_the_container_by_default(cli, tmp_path):
    done = cli("loaders", f"loader=pytorch,{plant(tmp_path, 'mine')}", "smoke=true")
    assert done.status == 2 and "If you trust mine" in done.err


def test_cells_without_figures_say_why_and_the_others_still_run(cli, tmp_path):
    loaders = [
        plant(tmp_path, "crashes", "draw = random", "1 / 0; draw = random"),
        plant(tmp_path, "floats", "np.stack(", "1.0 * np.stack("),
        plant(
            tmp_path,
            "links",
            'np.save(out / "labels.npy", split.labels)',
            '(out / "x").symlink_to("/")',
        ),
        plant(tmp_path, "gone", more="unavailable: <b>needs</b> an account\n"),
        plant(tmp_path, "right"),
    ]
    done = cli("loaders", f"loader={','.join(loaders)}", "data=cifar10", "mode=alone,model", *HERE)
    (folder,) = tmp_path.glob("results/loaders/*")
    cells = json.loads((folder / "loaders.json").read_text())["cells"]
    crashes, floats, links, gone, right = cells[::2]
    assert done.status == 1
    assert "ZeroDivisionError" in crashes["reason"] and "float64" in floats["reason"]
    assert "no plain file" in links["reason"]
    assert (gone["status"], right["status"]) == ("unavailable", "measured")
    assert cells[-1]["status"] == "unsupported" and "right: unsupported" in done.out
    page = (folder / "index.html").read_text()
    assert "&lt;b&gt;needs" in page and "its figures mean nothing" in page


def test_the_docs_loader_passes_the_check(cli):
    loader = f"loader={paths.ENTRIES.parent}/docs/loaders/plain.yaml"
    done = cli("loaders", loader, "data=cifar10,generated", *HERE, "--json")
    assert [cell["status"] for cell in done.json["cells"]] == ["measured"] * 2, done.err


def test_a_conversion_is_made_once_and_reported(cli, tmp_path, empty_home):
    arguments = ("loaders", f"loader={plant(tmp_path, 'right')}", "data=cifar10", *HERE, "--json")
    first, second = (cli(*arguments).json["cells"][0]["repackaging"] for _ in range(2))
    assert first["size_bytes"] == 128 + 200 * 8  # NumPy's header, and the labels
    assert second == first | {"cached": True} and not first["cached"]


def test_bytes_read_are_those_of_the_files(cli, tmp_path):
    loader = f"loader={plant(tmp_path, 'right')}"
    sweep = cli("loaders", loader, "data=generated", *HERE, "--json").json
    (data,), measured = sweep["data"], sweep["cells"][0]["measurement"]
    assert measured["read_bytes_per_sample"] == pytest.approx(data["size_bytes"] / 200, rel=0.25)
    assert measured["cpu_ms_per_sample"] > 0 and measured["peak_memory_bytes"] > 2**20


def test_the_report_warns_of_pngs(cli, tmp_path):
    for number in range(20):
        write_photo(tmp_path / "mine" / "ab"[number % 2] / f"{number}.png", kind="PNG")
    loader = plant(tmp_path, "gone", more="unavailable: for now\n")
    assert "mine has 20 PNG files" in cli("loaders", f"loader={loader}", "data=./mine", *HERE).out


def test_class_folders_are_taken_without_their_stray_files(tmp_path):
    for name in ("train/b/1.JPEG", "train/a/2.jpg", "train/a/._2.jpg", "val/a/3.JPEG"):
        write_photo(tmp_path / "mine" / name)
    (tmp_path / "mine/train/.DS_Store").touch()
    split = splits.find(str(tmp_path / "mine"), None, smoke=False)
    assert [path.name for path in split.photographs] == ["2.jpg", "1.JPEG"]
    assert (split.name, split.labels.tolist()) == ("mine", [0, 1])


@pytest.mark.parametrize("name", groups.names("loader"))
def test_each_loader_is_described_and_pinned(name):
    loader = adapters.own(name)
    adapter = paths.ENTRIES / "_loaders" / f"{name}.py"
    assert loader.name == name and loader.entry.layer.pins
    assert not list(loose_requirements({"requirements.txt": loader.entry.layer.pins.encode()}))
    assert bool(loader.description.format) == ("convert" in adapter.read_text())


def test_an_entry_cannot_bring_a_converter_of_its_own(cli, make_entry):
    config = "task: digits\nloader: {name: pytorch, title: x, format: augmented}\n"
    done = cli("run", make_entry("import _loaders", config), "runtime=local")
    assert done.status == 2 and "no converter" in done.err


def test_a_mistyped_key_in_a_loaders_file_suggests_the_nearest(tmp_path):
    with pytest.raises(UserError, match="'options'"):
        adapters.find(plant(tmp_path, "mine", more="optoins: {}\n"))


def test_a_users_loader_cannot_take_the_name_of_one_of_ours(tmp_path):
    with pytest.raises(UserError, match="is taken"):
        adapters.find(plant(tmp_path, "job"))
