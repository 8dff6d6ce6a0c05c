"""Our own loader."""

import multiprocessing
import random
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

from dawnbench.system import paths
from photos import ODD, write_photo
from planted import HERE

pytestmark = pytest.mark.frameworks
sys.path.append(str(paths.ENTRIES))


def crop(path, seed=0, size=32):
    from _loaders import jpeg

    jpeg.crop_into(out := np.empty((size, size, 3), np.uint8), str(path), 0.08, random.Random(seed))
    return out


@pytest.mark.parametrize(
    "case",
    [
        "loader=default data=cifar10 mode=alone,model,ranks,filter",
        "loader=default data=cifar10 workers=0,5 batch_size=7,1000",
        "loader=default,pytorch data=generated mode=alone",
        "loader=pytorch data=cifar10 mode=ranks",
    ],
)
def test_it_and_pytorchs_pass_the_check(cli, case):
    done = cli("loaders", *case.split(), *HERE, "--json")
    assert {cell["status"] for cell in done.json["cells"]} == {"measured"}, done.err


@pytest.mark.parametrize("kind", ODD)
def test_odd_files_become_rgb_crops(tmp_path, kind):
    how, rgb = ODD[kind]
    path = write_photo(tmp_path / "odd.JPEG", *how)
    for seed in range(5):
        assert np.abs(crop(path, seed) - np.array(rgb)).max() <= 3


@pytest.mark.parametrize("size", [16, 40, 100, 400])
@pytest.mark.parametrize(
    "how",
    [
        {},
        {"subsampling": 0},
        {"progressive": True},
        {"restart_marker_blocks": 3},
        {"exif": b"Exif\0\0\xff\xc0\xff\xd9"},
    ],
    ids=str,
)
def test_a_crop_is_pillows_at_every_scale_however_the_jpeg_was_written(tmp_path, how, size):
    from _loaders import augment

    blotches = np.random.default_rng(0).integers(64, 192, (5, 6, 3), np.uint8)
    Image.fromarray(blotches).resize((403, 311), Image.BICUBIC).save(
        path := tmp_path / "a.jpg", **how
    )
    for seed in range(8):
        reference = augment.cropped(str(path), size, 0.08, random.Random(seed))
        assert np.abs(crop(path, seed, size) - reference.astype(int)).mean() < 2


def test_a_cut_off_file_is_an_error_that_names_it(tmp_path):
    from _loaders import default, job

    path = write_photo(tmp_path / "a" / "cut.JPEG", size=(400, 300))
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(OSError, match=r"cut\.JPEG.*truncated"):
        list(next(default.epochs(job.Job(job.Split.read(tmp_path), str(tmp_path), 1, 1, seed=0))))


def test_a_crop_depends_on_its_seed_and_not_on_its_worker_or_batch(tmp_path):
    from _loaders import default, job

    (tmp_path / "a").mkdir()
    for number in range(24):
        pixels = np.random.default_rng(number).integers(256, size=(30, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "a" / f"{number}.JPEG")

    def decode(parts, workers, shift=0):
        work = job.Job(
            job.Split.read(tmp_path), str(tmp_path), 24 // parts, workers, seed=0, size=16
        )
        orders = [default.Order(ids, ids + shift, 16) for ids in np.split(np.arange(24), parts)]
        return np.concatenate([batch.images.copy() for batch in default.decoded(work, orders)])

    assert np.array_equal(decode(parts=1, workers=0), decode(parts=24, workers=3))
    assert not np.array_equal(decode(1, 1), decode(1, 1, shift=1))


@pytest.fixture
def jpegtran():
    if not shutil.which("jpegtran"):
        pytest.skip("needs libjpeg-turbo-progs")


def converted(folder):
    from _loaders import job, restarts

    (out := folder.with_name("out")).mkdir()
    return out, restarts.convert(job.Split.read(folder), out)


@pytest.mark.parametrize("sides", [(403, 311), (64, 48), (17, 9), (1, 2), (1001, 77)], ids=str)
@pytest.mark.parametrize(
    ("mode", "how"),
    [
        ("RGB", {}),
        ("RGB", {"subsampling": 0}),
        ("RGB", {"subsampling": 1}),
        ("RGB", {"progressive": True}),
        ("RGB", {"keep_rgb": True}),
        ("RGB", {"quality": 100, "restart_marker_blocks": 3}),
        ("L", {"subsampling": 2}),
    ],
    ids=str,
)
def test_a_crop_of_the_copy_is_exactly_that_of_the_original(jpegtran, tmp_path, sides, mode, how):
    from _loaders import jpeg

    noise = np.random.default_rng(0).integers(256, size=(*sides[::-1], 3), dtype=np.uint8)
    (original := tmp_path / "train/a/1.JPEG").parent.mkdir(parents=True)
    Image.fromarray(noise).convert(mode).save(original, **how)
    copy = converted(tmp_path / "train")[0] / "a/1.JPEG"
    assert np.array_equal(Image.open(copy), Image.open(original))
    for seed in range(12):
        size = (16, 40, 100, 400)[seed % 4]
        assert np.array_equal(crop(copy, seed, size), crop(original, seed, size))

    data = bytearray(copy.read_bytes())
    part, box, width = jpeg._cut_out(data, header := jpeg._read_header(data), (0, 0, 1, 1))
    assert header.marked and (box, width) == ((0, 0, 1, 1), 1)
    assert len(part) < header.blocks + 1000  # one block


def test_odd_and_damaged_files_are_copied_and_repeated_ones_stay_links(jpegtran, tmp_path):
    for kind, (how, _) in ODD.items():
        write_photo(tmp_path / "train/a" / kind, *how)
    cut = write_photo(tmp_path / "train/b/cut", size=(400, 300))
    cut.write_bytes(cut.read_bytes()[:-900])
    (tmp_path / "train/b/again").hardlink_to(tmp_path / "train/a/large")
    out, declined = converted(tmp_path / "train")
    assert declined is None and (out / "b/cut").read_bytes() == cut.read_bytes()
    assert (out / "b/again").samefile(out / "a/large")
    for kind, (_, rgb) in ODD.items():
        assert np.abs(crop(out / "a" / kind) - np.array(rgb)).max() <= 3


def test_no_copy_is_made_on_a_disk_that_it_would_fill(jpegtran, tmp_path, monkeypatch):
    size = write_photo(tmp_path / "train/a/1.JPEG").stat().st_size
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=size))
    out, declined = converted(tmp_path / "train")
    assert "GB are free" in declined and not list(out.iterdir())


def test_without_jpegtran_it_reads_the_files_and_caches_nothing(
    jpegtran, cli, empty_home, monkeypatch
):
    arguments = ("loaders", "loader=default", "data=generated", *HERE, "--json")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(empty_home))
        done = cli(*arguments)
    (cell,) = done.json["cells"]
    assert (cell["status"], cell["repackaging"]) == ("measured", None)
    assert "libjpeg-turbo-progs" in done.err
    assert cli(*arguments).json["cells"][0]["repackaging"]["cached"] is False


def test_workers_have_one_thread_and_a_dead_one_is_an_error(tmp_path):
    from _loaders import default, job

    write_photo(tmp_path / "a" / "1.JPEG")
    epochs = default.epochs(job.Job(job.Split.read(tmp_path), str(tmp_path), 1, 1, seed=0))
    before = multiprocessing.active_children()
    list(next(epochs))
    (worker,) = set(multiprocessing.active_children()) - set(before)
    assert psutil.Process(worker.pid).num_threads() == 1
    worker.kill()
    with pytest.raises(OSError, match="worker of the loader has died"):
        for epoch in epochs:
            list(epoch)
