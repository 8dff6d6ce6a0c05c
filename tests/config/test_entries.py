import shutil
import sys

import pytest

from dawnbench.config import entries, groups
from dawnbench.config.composition import entry_config
from dawnbench.config.overrides import route
from dawnbench.loaders import adapters
from dawnbench.run import planning
from dawnbench.system import UserError, paths


def source_hash(folder):
    return entries.find(str(folder)).source_hash


def test_the_hash_leaves_out_readme_results_and_line_ends(make_entry):
    folder = make_entry()
    before = source_hash(folder)
    (folder / "README.md").write_text("new words")
    (folder / "results").mkdir()
    (folder / "results" / "notes.txt").write_text("a run")
    (folder / ".DS_Store").write_text("")
    (folder / "entry.py").write_bytes((folder / "entry.py").read_bytes().replace(b"\n", b"\r\n"))
    assert source_hash(folder) == before
    (folder / "config.yaml").write_text("task: digits\nepochs: 2\n")
    assert source_hash(folder) != before


def test_common_code_is_hashed_with_the_entries_that_import_it(make_entry, tmp_path):
    (tmp_path / "_common").mkdir()
    user, other = make_entry("from _common import text", name="user"), make_entry(name="other")
    before = source_hash(user), source_hash(other)
    (tmp_path / "_common" / "text.py").write_text("changed = True")
    assert source_hash(user) != before[0]
    assert source_hash(other) == before[1]


def test_a_link_in_an_entry_is_not_followed(make_entry, tmp_path):
    (tmp_path / "private").write_text("key")
    ((folder := make_entry()) / "notes.txt").symlink_to(tmp_path / "private")
    with pytest.raises(UserError, match=r"notes\.txt is a link"):
        source_hash(folder)


def test_a_mistyped_entry_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'digits-mlp'"):
        entries.find("digit-mlp")


COMMON = {
    "__init__.py": "",
    "a.py": "def f():\n    from . import b",
    "b.py": "from .deep.c import C",
    "deep/__init__.py": "",
    "deep/c.py": "from ..d import D",
    "deep/other.py": "",
    "d.py": "plugin.__file__ = path",
    "opens.py": "WORKER = Path(__file__).with_name('unused.py')",
    "unused.py": "",
    "table.txt": "data",
}
CHAIN = {"a.py", "b.py", "deep/__init__.py", "deep/c.py", "d.py"}


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("from _common import a", CHAIN),
        ("from _common.a import f", CHAIN),
        ("def late():\n    import _common.d as d", {"d.py"}),
        ("from _common import (  # one (of two)\n    d,\n    unused,\n)", {"d.py", "unused.py"}),
        ("from _common \\\n import d; import _common.unused", {"d.py", "unused.py"}),
        ("import _common.d  # not unused", {"d.py"}),
        ("import _common.d\ndef broken(:", {"d.py"}),
        ("import _common.d\nimportlib.import_module('torch.nn')", {"d.py"}),
        ("import _common", COMMON),
        ("from _common import *", COMMON),
        ("from _common import opens", COMMON),
        ("import _common.d\nimportlib.import_module(name)", COMMON),
        ("import _common.d\n__import__(f'{package}.a')", COMMON),
        ("importlib.import_module(f'_common.{name}')", COMMON),
    ],
)
def test_a_run_gets_the_shared_modules_that_it_may_import(make_entry, tmp_path, code, kept):
    entries.write_tree({n: text.encode() for n, text in COMMON.items()}, tmp_path / "_common")
    files = entries.find(str(make_entry(code))).for_run().files
    shared = {name.removeprefix("_common/") for name in files if name.startswith("_common/")}
    assert shared == {"__init__.py", "table.txt", *kept}


def test_a_module_that_only_the_config_names_is_kept(make_entry):
    config = "task: digits\noptimizer: {_target_: _common.muon.Muon}"
    entry = entries.find(str(make_entry("import _common.text", config)))
    assert "_common/muon.py" in entry.for_run().files


def test_an_entrys_own_common_folder_is_kept_whole(make_entry):
    folder = make_entry("import _common.a")
    entries.write_tree({"a.py": b"", "b.py": b""}, folder / "_common")
    assert "_common/b.py" in entries.find(str(folder)).for_run().files


def composed(name, *arguments):
    entry = entries.find(str(name))
    return planning.compose(entry, route(arguments, entry))


@pytest.mark.parametrize("loader", groups.names("loader"))
def test_a_snapshot_holds_the_chosen_loader_and_composes_the_same_config(loader):
    config = composed("imagenet-resnet", f"loader={loader}")
    files = config.entry.files
    assert [name for name in files if name.startswith(("loader/", "_loaders/pins/"))] == [
        f"_loaders/pins/{loader}.txt",
        f"loader/{loader}.yaml",
    ]
    held = {name for name in groups.names("loader") if f"_loaders/{name}.py" in files}
    assert held == ({loader, "pytorch"} if loader == "torchdata" else {loader})
    assert entry_config(config.entry, config.overrides, smoke=False) == config.config


def test_a_loader_that_the_config_inherits_from_or_switches_to_is_kept(make_entry):
    config = "defaults: [{loader: tuned}]\ntask: digits\nsmoke: {loader: {name: default}}"
    folder = make_entry("import _loaders", config)
    entries.write_tree({"loader/tuned.yaml": b"defaults: [ffcv]"}, folder)
    files = composed(folder).entry.files
    assert {"loader/ffcv.yaml", "_loaders/ffcv.py", "_loaders/default.py"} <= files.keys()
    assert "_loaders/dali.py" not in files


def test_an_entry_without_overrides_has_the_hash_that_its_run_records():
    """The search for another entry's smoke checkpoint compares these two."""
    ran = composed("imagenet-resnet", "smoke=true").entry
    assert source_hash("imagenet-resnet") == entries.hash_files(ran.files)


@pytest.fixture
def edit_shared(tmp_path, monkeypatch):
    """Work on a copy of entries/, and return a function that edits one of its files."""
    copy = tmp_path / "entries"
    shutil.copytree(paths.ENTRIES, copy, ignore=shutil.ignore_patterns("results"))
    monkeypatch.setattr(paths, "ENTRIES", copy)
    return lambda name: (copy / name).write_text((copy / name).read_text() + "\n# edited\n")


def test_only_an_edit_to_code_that_runs_changes_a_hash(edit_shared):
    def hashes():
        ffcv = composed("imagenet-resnet", "loader=ffcv").entry.source_hash
        return [source_hash("cifar10-resnet"), ffcv, adapters.own("ffcv").converter_hash]

    before, keras = hashes(), source_hash("cifar10-resnet-tf")
    for name in (
        "default.py",
        "jpeg.py",
        "dali.py",
        "pins/dali.txt",
        "../_common/keras_trainer.py",
    ):
        edit_shared(f"_loaders/{name}")
    assert hashes() == before and source_hash("cifar10-resnet-tf") != keras
    edit_shared("_common/schedules.py")
    edit_shared("_loaders/augment.py")
    assert not set(hashes()) & set(before)


def test_a_finished_study_outlives_an_edit_to_the_keras_trainer_or_another_loader(
    cli, make_entry, edit_shared
):
    code = "import _loaders.job\nfrom _common import schedules"
    config = "defaults: [{loader: default}]\ntask: digits\nwidth: 1"
    folder = make_entry(code, config, name="entries/mine")
    sweep = ["run", "-m", folder, "entry.width=1,2", "smoke=true", "runtime=local"]
    sweep.append(f"runtime.python={sys.executable}")
    assert "Runs to make: 2," in cli(*sweep).err
    edit_shared("_common/keras_trainer.py")
    edit_shared("_loaders/ffcv.py")
    assert "Runs to make: 0." in cli(*sweep, "--plan").err
    edit_shared("_common/schedules.py")
    assert "Runs to make: 2," in cli(*sweep, "--plan").err
