"""The imagenet-resnet entry. PyTorch is imported inside the tests, so collection needs none."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from _common.imagenet import all_sizes, list_images, size_at
from _loaders.job import Batch, Job
from PIL import Image

from dawnbench.entry import Config, Training
from photos import write_photo

NAME = "imagenet-resnet"
ENTRIES = Path(__file__).parents[2] / "entries"
TINY = ["task=imagenette", "recipe=small", "batch_size=6", "sizes.first=32", "sizes.last=40"]
COLOURS = [(200, 0, 0), (0, 200, 0), (0, 0, 200)]


@pytest.fixture
def entry(import_entry):
    return import_entry(NAME)


@pytest.fixture
def data(tmp_path):
    for name, colour in zip(("a", "b", "c"), COLOURS, strict=True):
        for number in range(4):
            write_photo(tmp_path / "train" / name / f"{number}.JPEG", colour=colour)
    return tmp_path / "train"


@pytest.fixture
def noise(tmp_path):
    paths = [str(tmp_path / f"{number}.JPEG") for number in range(12)]
    for number, path in enumerate(paths):
        pixels = np.random.default_rng(number).integers(256, size=(30, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path)
    return paths


def test_classes_are_indexed_in_sorted_order(tmp_path):
    for name in ("n2/b.JPEG", "n1/z.JPEG", "n2/a.JPEG"):
        write_photo(tmp_path / name)
    paths, labels = list_images(tmp_path)
    assert [path[-9:] for path in paths] == ["n1/z.JPEG", "n2/a.JPEG", "n2/b.JPEG"]
    assert labels.tolist() == [0, 1, 1]


def test_crops_grow_in_steps_of_32_over_the_given_part_of_the_run():
    sizes = Config({"first": 128, "last": 192, "growing": [0.5, 0.9]})
    assert all_sizes(sizes) == [128, 160, 192]
    assert [size_at(sizes, at) for at in (0, 0.5, 0.7, 0.9, 1)] == [128, 128, 160, 192, 192]


@pytest.mark.frameworks
def test_short_batches_are_saved_up_and_no_sample_is_lost(import_entry):
    reused = np.zeros((4, 1, 1, 3), np.uint8)

    def batches():
        for ids in np.split(np.arange(16), [4, 7, 11, 14]):
            reused[: len(ids)] = ids[:, None, None, None]
            yield Batch(reused[: len(ids)], ids, ids)

    full = import_entry(NAME, "feed").full_batches(batches(), 4)
    given = [(crops[:, 0, 0, 0].tolist(), classes.tolist()) for crops, classes in full]
    expected = [[0, 1, 2, 3], [7, 8, 9, 10], [4, 5, 6, 11], [12, 13, 14, 15]]
    assert given == [(ids, ids) for ids in expected]


@pytest.mark.frameworks
@pytest.mark.parametrize(("depth", "millions"), [(18, 11.7), (50, 25.6), (152, 60.2)])
def test_parameter_counts_are_the_published_ones(entry, depth, millions):
    with entry.torch.device("meta"):
        assert round(sum(p.numel() for p in entry.ResNet(depth).parameters()) / 1e6, 1) == millions


@pytest.mark.frameworks
@pytest.mark.parametrize("loader", ["loader=default", "loader=pytorch"])
def test_it_learns_colours_and_gives_five_classes_best_first(
    entry, config_of, train, data, loader, monkeypatch
):
    # No workers: this process holds other runtimes' threads, and is not safe to fork.
    monkeypatch.setattr("feed.Job", lambda *args, **given: Job(*args, **given | {"workers": 0}))
    config = config_of(NAME, *TINY, loader, "sizes.last=32", "optimizer.lr=0.01", "epochs=12")
    config["checkpoints"] = Config({"first": 99, "every": 99})
    images = np.broadcast_to(np.array(COLOURS, np.uint8)[:, None, None], (3, 32, 32, 3))
    guesses = entry.load(train(entry, config, data))(images)
    assert guesses.shape == (3, 5) and guesses[:, 0].tolist() == [0, 1, 2]


@pytest.mark.frameworks
def test_without_batch_norm_micro_batches_give_the_weights_of_whole_batches(
    entry, config_of, train, write_images, monkeypatch
):
    counts, split = [], write_images(NAME, 7)

    def scale_and_shift(self, x):
        counts.append(len(x))
        return x * self.weight[:, None, None] / 2 + self.bias[:, None, None]

    def weights_after(*overrides):
        counts.clear()
        exact = ["batch_size=7", "epochs=2", "mixed_precision=false", "clip_norm=1"]
        folder = train(entry, config_of(NAME, *TINY, *exact, *overrides), split).folder
        weights = entry.torch.load(folder / "weights.pt").values()
        return entry.torch.cat([weight.flatten() for weight in weights])

    monkeypatch.setattr("torch.nn.BatchNorm2d.forward", scale_and_shift)
    untrained, whole = weights_after("optimizer.lr=0"), weights_after("micro_batch_size=0")
    assert set(counts) == {7}
    accumulated = weights_after("micro_batch_size=3")
    assert set(counts) == {2, 3}
    assert (accumulated - whole).norm() < 1e-3 * (whole - untrained).norm()


@pytest.mark.frameworks
def test_two_ranks_that_accumulate_give_the_weights_of_one_that_does_not(cli, tmp_path):
    import torch

    shutil.copytree(ENTRIES / NAME, copy := tmp_path / "copy")
    with (copy / "entry.py").open("a") as code:
        code.write(
            "nn.BatchNorm2d.forward = lambda self, x: x * self.weight.mean() + self.bias.mean()"
        )

    def weights_after(overrides):
        small = (
            "task=imagenette recipe=small entry.batch_size=15 entry.sizes.last=32"
            " entry.mixed_precision=false"
        )
        here = "runtime=local", f"runtime.python={sys.executable}", "smoke=true", "device=cpu"
        done = cli(
            "run",
            copy,
            *here,
            "seed=0",
            *f"{small} {overrides} entry.epochs=0.04".split(),
            "--json",
        )
        last = max(done.folder.glob("checkpoints/*/weights.pt"))
        return torch.cat([weight.flatten() for weight in torch.load(last).values()])

    untrained = weights_after("entry.optimizer.lr=0")
    one = weights_after("entry.optimizer.lr=0.001")
    two = weights_after("entry.optimizer.lr=0.001 gpus=2 entry.micro_batch_size=7")
    assert (one - two).norm() < 1e-3 * (one - untrained).norm()


@pytest.mark.frameworks
def test_a_resumed_run_ends_where_an_unbroken_one_does(entry, config_of, train, data, noise):
    for path, source in zip(sorted(data.glob("*/*")), noise, strict=True):
        Image.open(source).save(path)
    config = config_of(NAME, *TINY, "epochs=2")
    unbroken = train(entry, config, data).folder

    def resume(run: Training) -> None:
        run.resume_from = unbroken.with_stem("1")
        entry.train(run)

    resumed = train(SimpleNamespace(train=resume), config, data).folder
    one, other = (entry.torch.load(folder / "weights.pt") for folder in (unbroken, resumed))
    assert resumed.stem == "1"
    assert all(one[name].equal(other[name]) for name in one if one[name].is_floating_point())
