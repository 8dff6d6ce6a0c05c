"""Our own loader."""

import random
import sys

import numpy as np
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
        list(next(default.epochs(job.Job(job.Split.read(tmp_path), "", 1, 1, seed=0))))


def test_a_crop_depends_on_its_seed_and_not_on_its_thread_or_batch(tmp_path):
    from _loaders import default, job

    (tmp_path / "a").mkdir()
    for number in range(24):
        pixels = np.random.default_rng(number).integers(256, size=(30, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "a" / f"{number}.JPEG")

    def decode(parts, threads, shift=0):
        work = job.Job(job.Split.read(tmp_path), "", 24 // parts, threads, seed=0, size=16)
        orders = [default.Order(ids, ids + shift, 16) for ids in np.split(np.arange(24), parts)]
        return np.concatenate([batch.images.copy() for batch in default.decoded(work, orders)])

    assert np.array_equal(decode(parts=1, threads=0), decode(parts=24, threads=3))
    assert not np.array_equal(decode(1, 1), decode(1, 1, shift=1))
