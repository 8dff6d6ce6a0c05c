"""No run changes the user's files, and whatever happens to the cache is mended or named."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dawnbench import tasks
from dawnbench.data import downloads, hub
from dawnbench.loaders import splits
from dawnbench.system import UserError, seals
from dawnbench.system.files import checksum, digest
from dawnbench.tasks import assets, datasets, trained
from dawnbench.tasks.supply import supply
from photos import write_photo
from planted import HERE, plant

pytestmark = pytest.mark.usefixtures("empty_home")
GLOVE = "glove.6B.50d.txt"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != seals.NAME)
    return {str(p.relative_to(folder)): p.read_bytes() for p in files if p.name != "dataset.json"}


def obtain(task):
    return datasets.obtain(tasks.find(task))


def taken(source, task="imagenet"):
    supply(task, source, None, official=False)
    return obtain(task)


@pytest.fixture
def photos(tmp_path):
    for number in range(20):
        for split in ("train", "val"):
            path = tmp_path / "photos" / split / f"n{number % 2}" / f"{number}.JPEG"
            write_photo(path, colour=(number * 12, 40 * len(split), 0))
    return tmp_path / "photos"


def flip_a_byte(path):
    """Its size and its time of modification stay."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def link_elsewhere(path):
    flip_a_byte(path)
    path.symlink_to(shutil.move(path, Path(os.environ["DAWNBENCH_HOME"], "elsewhere")))


CHANGES = {
    "edited": flip_a_byte,
    "cut": lambda path: path.write_bytes(b""),
    "removed": Path.unlink,
    "added to": lambda path: path.with_name("features.npy").write_text("x"),
    "a folder added": lambda path: write_photo(path.with_name("cache") / "a.JPEG"),
    "a folder in its place": lambda path: (path.unlink(), path.mkdir()),
    "a link in its place": link_elsewhere,
    "its folder removed": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["digits", "smoke", "photos", "asset", "loaders"])
def test_a_change_to_the_cache_is_mended_and_said(kind, change, photos, tmp_path, capsys):
    squad = tasks.find("squad")
    (tmp_path / GLOVE).write_text(f"the{' 0.5' * 50}\n")
    if kind == "photos":
        taken(photos)
    elif kind == "asset":
        supply("squad", tmp_path / GLOVE, None, official=False)
    get = {
        "digits": lambda: obtain("digits").train,
        "smoke": lambda: datasets.smoke(squad).train,
        "photos": lambda: obtain("imagenet").train,
        "asset": lambda: assets.obtain(assets.allowed(squad)[GLOVE], squad).path.parent,
        "loaders": lambda: splits.find(str(photos), None, smoke=False).folder,
    }[kind]
    before = contents(folder := get())
    CHANGES[change](folder / min(before))
    capsys.readouterr()
    assert contents(get()) == before
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    assert Path(min(before)).name in capsys.readouterr().err or "added" in change
    get()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["dataset.json", seals.NAME, "validation/labels.npy"])
@pytest.mark.parametrize("change", ["edited", "cut", "removed"])
def test_damage_to_the_labels_or_the_records_is_mended(name, change):
    first = obtain("digits")
    truths = first.validation.truths
    CHANGES[change](first.folder / name)
    again = obtain("digits")
    assert (again.official, again.validation.truths) == (True, truths)


def test_what_a_run_has_locked_can_be_read_again():
    train = obtain("digits").train
    for path in (train / "images.npy", train):
        path.chmod(0)
    obtain("digits")
    assert train.stat().st_mode & 0o500 == 0o500 and (train / "images.npy").stat().st_mode & 0o400


def test_what_was_added_is_kept_elsewhere(empty_home):
    for text in ("first", "second"):
        (obtain("digits").train / "notes.txt").write_text(text)
        obtain("digits")
        assert [path.read_text() for path in empty_home.rglob("notes.txt")] == [text]


def test_of_many_files_only_those_that_were_touched_are_read(photos, monkeypatch):
    train, read = taken(photos).train, []
    monkeypatch.setattr(seals, "checksum", lambda path: read.append(path.name) or checksum(path))
    monkeypatch.setattr(type(tasks.find("imagenet")), "prepare", None)
    (train / "n0" / "0.JPEG").touch()
    flip_a_byte(train / "n1" / "1.JPEG")
    obtain("imagenet")
    assert set(read) == {"0.JPEG", "1.JPEG"}
    read.clear()
    obtain("imagenet")
    assert read == []


def test_a_few_files_are_read_even_if_their_stamps_stay(monkeypatch):
    stamp = seals._stamp
    monkeypatch.setattr(seals, "_stamp", lambda status: stamp(status).split()[0])
    before = contents(train := obtain("digits").train)
    flip_a_byte(train / "images.npy")
    assert contents(obtain("digits").train) == before


@pytest.mark.parametrize("fate", [Path.unlink, lambda path: write_photo(path, colour=(1, 99, 1))])
def test_damage_that_the_source_cannot_mend_is_named_until_it_is_supplied_again(photos, fate):
    flip_a_byte(taken(photos).train / "n0" / "2.JPEG")
    fate(photos / "train" / "n0" / "2.JPEG")
    for _ in range(2):
        with pytest.raises(UserError, match=r"train/n0/2\.JPEG.*data imagenet --from PATH"):
            obtain("imagenet")
    assert contents(taken(photos).train) == contents(photos / "train")


def test_a_damaged_asset_whose_source_is_gone_is_named(tmp_path):
    (tmp_path / GLOVE).write_text(f"the{' 0.5' * 50}\n")
    asset = assets.allowed(squad := tasks.find("squad"))[GLOVE]
    flip_a_byte(assets.supply(asset, {GLOVE: tmp_path / GLOVE}).path)
    (tmp_path / GLOVE).write_text(f"a{' 0.5' * 50}\n")
    with pytest.raises(UserError, match=f"{GLOVE}.*data squad --from PATH"):
        assets.obtain(asset, squad)


def test_a_damaged_download_is_fetched_again(tmp_path, monkeypatch):
    (real := tmp_path / "real").write_text("the real file")
    known = [f"sha256:{checksum(real)}"]
    wanted = downloads.Download(file="f", urls=["http://127.0.0.1/f"], checksums=known)
    monkeypatch.setattr(downloads, "_retrieve", lambda *_: shutil.copy(real, wanted.path))
    wanted.path.parent.mkdir()
    wanted.path.write_text("the real fil")
    assert downloads.fetch(wanted, "").read_text() == "the real file"


def test_a_model_is_downloaded_again_only_if_it_has_changed(monkeypatch):
    calls, model = [], hub.HubAsset(huggingface="a/b", revision="0" * 40)
    monkeypatch.setattr(hub, "_download", lambda _, to: calls.append(write_photo(to / "weights")))
    before = contents(folder := hub.fetch(model)[0])
    for unsealed, changed, downloads_so_far in ((1, 0, 1), (0, 1, 2), (1, 1, 3)):
        if unsealed:
            (model.home / seals.NAME).unlink()
        if changed:
            flip_a_byte(folder / "weights")
        assert (contents(hub.fetch(model)[0]), len(calls)) == (before, downloads_so_far)


def test_an_entry_is_given_a_copy_of_an_earlier_runs_checkpoint(photos):
    result = SimpleNamespace(entry=SimpleNamespace(name="trainer"), run_id="1")
    before = contents(photos)
    for _ in range(2):
        given = assets.from_run(trained.RunCheckpoint(result, photos)).path
        assert contents(given) == before
        flip_a_byte(given / min(before))
    assert contents(photos) == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_links_that_a_task_makes_to_the_users_files_become_copies(link, photos, tmp_path):
    own = photos / "train" / "n0" / "0.JPEG"
    before = own.read_bytes()
    seals.ensure(tmp_path / "kept", lambda draft: link(own, draft / "a"))
    (tmp_path / "kept" / "a").write_text("shrunk")
    assert own.read_bytes() == before


# Runs


SHRINKS = """
def train(run):
    first = min(run.start().glob("*/*"))
    print(first.stat().st_size)
    try:
        first.write_bytes(first.read_bytes()[:100])
    except OSError:
        pass
    with run.checkpoint(epoch=0):
        pass

def load(saved):
    return lambda images: [[0, 1, 2, 3, 4]] * len(images)
"""
CACHES = """
def train(run):
    data = run.start()
    print(sorted(os.listdir(data)), len(np.load(data / "labels.npy")))
    try:
        np.save(data / "features.npy", np.zeros(9))
    except OSError:
        pass
    with run.checkpoint(epoch=1) as folder:
        save(data, folder)
"""
UNTOUCHED = "['images.npy', 'labels.npy'] 1437"


def printed(tmp_path):
    return [log.read_text().strip() for log in tmp_path.glob("results/*/*/logs/training.log")]


def test_a_run_that_rewrites_a_photograph_reaches_neither_the_user_nor_the_next_run(
    run_entry, photos, runtime, tmp_path
):
    before = contents(photos)
    taken(photos, "imagenette")
    for where in ("runtime=local", runtime):
        run_entry(SHRINKS, where, config="task: imagenette")
    assert contents(photos) == before
    assert printed(tmp_path) == [str(len(before["train/n0/0.JPEG"]))] * 2


def test_features_saved_beside_the_data_reach_no_later_run_even_of_one_set(
    run_entry, runtime, tmp_path
):
    # The audit's warm-up checks the cache too, and would leave the next run nothing to find.
    run_entry(CACHES, "runtime=local", "runs=2", "audit=false")
    assert "train/features.npy" in run_entry(CACHES, runtime).err
    assert printed(tmp_path) == [UNTOUCHED] * 3


def test_the_validation_split_put_in_the_cache_is_not_trained_on(run_entry, runtime, tmp_path):
    folder = obtain("digits").folder
    shutil.copytree(folder / "validation", folder / "train", dirs_exist_ok=True)
    done = run_entry(CACHES, runtime)
    assert "train/images.npy" in done.err and "train/labels.npy" in done.err
    assert printed(tmp_path) == [UNTOUCHED]


def test_a_damaged_conversion_is_made_again(cli, tmp_path, empty_home):
    loader = f"loader={plant(tmp_path, 'mine')}"
    arguments = ("loaders", loader, *HERE, "data=cifar10", "--json")
    assert cli(*arguments).status == 0
    (labels,) = empty_home.glob("repackaged/*/out/labels.npy")
    np.save(labels, np.load(labels)[::-1])
    done = cli(*arguments)
    assert done.status == 0 and "out/labels.npy" in done.err


# Caches of earlier versions, which have no seal


def earlier_cache(home, source, labels=None):
    """Hard links to the user's files, with the classes sorted as text."""
    folder = home / "data" / "imagenet" / "0123456789abcdef"
    for split, name in (("train", "train"), ("val", "validation")):
        shutil.copytree(source / split, folder / name, copy_function=os.link)
    classes = sorted(path.name for path in (folder / "train").iterdir())
    files = sorted((folder / "validation").rglob("*.JPEG"), key=lambda path: path.name)
    labels = labels or [classes.index(path.parent.name) for path in files]
    rows = [
        (str(path.relative_to(folder / "validation")), checksum(path), label)
        for path, label in zip(files, labels, strict=True)
    ]
    parts = [digest(*sorted(f"{content}:{label}" for _, content, label in rows))]
    parts += (digest(*sorted(map(checksum, (folder / "train" / c).iterdir()))) for c in classes)
    facts = {"fingerprint": digest(*parts), "from_published_files": False, "prepare_seconds": 1}
    (folder / "validation.json").write_text(json.dumps(rows))
    (folder / "dataset.json").write_text(json.dumps(facts))
    folder.with_name("current").write_text(folder.name)
    return folder


def test_an_earlier_cache_loses_its_links_and_additions_but_no_data(photos, empty_home):
    folder, before = earlier_cache(empty_home, photos), contents(photos)
    fingerprint = datasets.prepared(tasks.find("imagenet")).fingerprint
    (folder / "train" / "n0" / "features.npy").touch()
    assert obtain("imagenet").fingerprint == fingerprint
    assert contents(folder / "train") == contents(photos / "train")
    for path in folder.rglob("*.JPEG"):
        path.write_text("shrunk")
    assert contents(photos) == before


def test_an_earlier_cache_stays_as_it_is_without_room_for_copies(photos, empty_home, monkeypatch):
    folder = earlier_cache(empty_home, photos)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match=r"hard links need.*Free some space"):
        obtain("imagenet")
    assert {path.stat().st_nlink for path in folder.rglob("*.JPEG")} == {2}


def test_an_earlier_cache_of_numbered_classes_is_indexed_anew(tmp_path, empty_home):
    for label in range(12):
        for split in ("train", "val"):
            path = tmp_path / "copy" / split / str(label) / f"{label:02}.JPEG"
            write_photo(path, colour=(20 * label, 0, 0))
    earlier_cache(empty_home, tmp_path / "copy")
    dataset = obtain("imagenet")
    assert dataset.validation.truths == list(range(12))
    assert [int(path.stem) for path in sorted(dataset.train.glob("*/*"))] == list(range(12))
    assert dataset.fingerprint == taken(tmp_path / "copy").fingerprint


def test_an_earlier_cache_with_serial_numbers_for_labels_is_named(photos, empty_home):
    shutil.rmtree(photos / "val")
    write_photo(photos / "val" / "ILSVRC2012_val_00000001.JPEG")
    earlier_cache(empty_home, photos, labels=[1])
    with pytest.raises(UserError, match="serial numbers of Kaggle's"):
        obtain("imagenet")


def test_an_earlier_cache_that_was_written_to_is_named(photos, empty_home):
    write_photo(earlier_cache(empty_home, photos) / "train" / "n0" / "0.JPEG", size=(8, 8))
    with pytest.raises(UserError, match=r"changed since it was prepared.*--from PATH"):
        obtain("imagenet")


@pytest.mark.parametrize("changed", [False, True])
def test_an_earlier_cache_of_squad_is_held_to_its_fingerprint(write_squad, changed):
    first = taken(source := write_squad(), "squad")
    shutil.rmtree(source)
    (first.folder / seals.NAME).unlink()
    if changed:
        path = first.train / "train.json"
        path.write_text(path.read_text().replace("Say red", "Say blue"))
        with pytest.raises(UserError, match="changed since it was prepared"):
            obtain("squad")
    else:
        assert obtain("squad") == first and seals.is_intact(first.folder)


def test_an_earlier_cache_of_a_users_own_task_goes_on_without_its_sources(write_squad):
    first = taken(source := write_squad(), "squad")
    shutil.rmtree(source)
    for record in (first.folder / seals.NAME, *first.folder.parent.glob(".*.origin")):
        record.unlink()
    own = type("Own", (type(first.task),), {})("squad", first.task.rules)
    assert datasets.obtain(own).fingerprint == first.fingerprint
    flip_a_byte(first.train / "train.json")
    with pytest.raises(UserError, match=r"train/train\.json"):
        datasets.obtain(own)
