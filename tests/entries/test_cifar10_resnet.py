"""The cifar10-resnet entry. PyTorch is imported inside the tests, so collection does without it."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from dawnbench.entry import Config, Saved

pytestmark = pytest.mark.frameworks

NAME = "cifar10-resnet"
Importer = Callable[..., ModuleType]


@pytest.fixture
def data(tmp_path: Path) -> Path:
    """Noisy images whose class is the channel that is bright."""
    labels = np.arange(48) % 3
    images = np.random.default_rng(0).integers(100, size=(48, 32, 32, 3), dtype=np.uint8)
    images[np.arange(48), :, :, labels] += 150
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "labels.npy", labels)
    return tmp_path


@pytest.mark.parametrize(
    ("depth", "millions", "digits"),
    [(20, 0.27, 2), (56, 0.85, 2), (110, 1.7, 1), (164, 1.7, 1), (16, 2.7, 1)],
)
def test_parameter_counts_are_the_papers(
    import_entry: Importer, depth: int, millions: float, digits: int
) -> None:
    model = import_entry(NAME, "resnet").ResNet(depth)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, digits) == millions


def test_an_unknown_depth_is_refused_with_the_known_ones(import_entry: Importer) -> None:
    with pytest.raises(ValueError, match="20, 56, 110, 164"):
        import_entry(NAME, "resnet").ResNet(21)


@pytest.mark.parametrize("depth", [8, 11, 16, 164])
def test_half_the_width_is_about_a_quarter_of_the_parameters(
    import_entry: Importer, depth: int
) -> None:
    whole, half = (import_entry(NAME, "resnet").ResNet(depth, width=width) for width in (1, 0.5))
    counts = [sum(p.numel() for p in model.parameters()) for model in (whole, half)]
    assert counts[1] / counts[0] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("width", [0, -1, 0.3])
def test_a_width_that_gives_no_whole_channels_is_refused(
    import_entry: Importer, width: float
) -> None:
    with pytest.raises(ValueError, match="multiple of 1/16"):
        import_entry(NAME, "resnet").ResNet(8, width=width)


def test_stochastic_depth_runs_three_blocks_in_four_and_all_in_prediction(
    import_entry: Importer,
) -> None:
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = import_entry(NAME, "resnet").ResNet(110, last_survival=0.5)
    ran = []
    for name, module in model.named_modules():
        if name.endswith(".branch"):
            module.register_forward_hook(lambda *_: ran.append(True))
    for _ in range(50):
        model(torch.randn(2, 3, 8, 8))
    assert len(ran) / 50 == pytest.approx(40, abs=1.5)  # of 54, in Huang et al. 2016
    ran.clear()
    model.eval()(torch.randn(1, 3, 8, 8))
    assert len(ran) == 54


def test_augmenting_gives_every_shift_and_mirror_image_and_nothing_else(
    import_entry: Importer,
) -> None:
    import torch

    torch.manual_seed(0)
    image = np.arange(1, 49, dtype=np.uint8).reshape(4, 4, 3)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    crops = [padded[y : y + 4, x : x + 4] for y in range(3) for x in range(3)]
    got = import_entry(NAME, "images").crop_and_flip(torch.tensor(image).repeat(500, 1, 1, 1), 1)
    expected = {view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])}
    assert {one.tobytes() for one in got.numpy()} == expected


@pytest.mark.parametrize("side", [0, 8])
def test_cutout_covers_the_area_of_one_square(import_entry: Importer, side: int) -> None:
    import torch

    cut = import_entry(NAME, "images").cut_out(torch.zeros(20, 32, 32, 3, dtype=torch.uint8), side)
    assert cut.count_nonzero((1, 2, 3)).tolist() == [side * side * 3] * 20


@pytest.mark.parametrize(
    "overrides",
    [
        "optimizer=momentum optimizer.lr=0.02",
        "optimizer=nesterov optimizer.lr=0.02 stochastic_depth=true",
        "optimizer=adam mixed_precision=false",
        "optimizer=rmsprop recipe=seed",
        "depth=11 width=0.25",
    ],
)
def test_each_optimiser_learns_colours_and_answers_alike_in_any_batch(
    import_entry: Importer,
    config_of: Callable[..., Config],
    train: Callable[..., Saved],
    data: Path,
    overrides: str,
) -> None:
    entry = import_entry(NAME)
    config = config_of(NAME, "depth=20", "epochs=12", "batch_size=12", *overrides.split())
    predict = entry.load(train(entry, config, data))
    images = np.load(data / "images.npy")
    assert predict(np.concatenate([images] * 3)) == [0, 1, 2] * 48
    assert [predict(image[None])[0] for image in images] == [0, 1, 2] * 16


def test_the_seed_decides_the_weights(
    import_entry: Importer,
    config_of: Callable[..., Config],
    train: Callable[..., Saved],
    data: Path,
) -> None:
    config = config_of(NAME, "depth=20", "epochs=1", "batch_size=16", "stochastic_depth=true")
    runs = [train(import_entry(NAME), config, data, seed) for seed in (1, 1, 2)]
    first, again, other = ((saved.folder / "weights.pt").read_bytes() for saved in runs)
    assert first == again != other
