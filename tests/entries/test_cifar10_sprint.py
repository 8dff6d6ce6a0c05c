"""cifar10-sprint and cifar10-serve. PyTorch is imported inside the tests, not at collection."""

import copy

import numpy as np
import pytest

from dawnbench.entry import Items, Saved

pytestmark = pytest.mark.frameworks

NAME = "cifar10-sprint"
TINY = ("widths=[8,16,16]", "batch_size=16", "samples=640", "mixed_precision=false")


def coloured(count, seed):
    """Noisy images whose class is the channel that is bright."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=count)
    images = random.integers(100, size=(count, 32, 32, 3)) + 150 * np.eye(3)[labels, None, None]
    return images.astype(np.uint8), labels


@pytest.fixture
def trained(import_entry, config_of, train, tmp_path):
    images, labels = coloured(128, seed=0)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "labels.npy", labels)
    entry = import_entry(NAME)
    return lambda *overrides, seed=0: train(
        entry, config_of(NAME, *TINY, *overrides), tmp_path, seed
    )


def test_it_learns_and_a_seed_repeats(import_entry, trained):
    first, again, other = trained(), trained(), trained(seed=1)
    images, labels = coloured(50, seed=1)
    assert import_entry(NAME).load(first)(images) == labels.tolist()
    weights = [(saved.folder / "weights.pt").read_bytes() for saved in (first, again, other)]
    assert weights[0] == weights[1] != weights[2]


def test_a_checkpoint_is_a_moving_average_of_the_weights(import_entry, trained):
    restore = import_entry(NAME).restore

    def head(*overrides):
        return restore(trained("samples=16", *overrides).folder).head

    before, after = head("sgd.head_lr=0", "sgd.decay=0"), head("averaging=0")
    assert not before.allclose(after)
    assert head("averaging=4").allclose(0.75 * before + 0.25 * after, atol=1e-6)


def test_the_rehearsal_leaves_the_network_as_it_was(import_entry, config_of):
    from types import SimpleNamespace

    entry, config = import_entry(NAME), config_of(NAME, *TINY)
    model = entry.Network(config.widths, config.depths)
    before = copy.deepcopy(model.state_dict())
    entry.rehearsed_steps(
        SimpleNamespace(config=config, device="cpu"), model, {entry.Stage(32, 32, 0)}
    )
    assert all(tensor.equal(before[name]) for name, tensor in model.state_dict().items())


@pytest.mark.parametrize("side", [2, 3, 4, 7, 8, 9, 15, 16, 17])
@pytest.mark.parametrize("pools", [False, True])
@pytest.mark.parametrize("on_cpu", [False, True])
def test_a_layers_shortcuts_change_neither_its_output_nor_its_gradients(
    import_entry, side, pools, on_cpu
):
    import torch
    import torch.nn.functional as F

    layers = import_entry(NAME, "cpu_layers")
    torch.manual_seed(side)
    layer = layers.Layer(3, 5, pools).double()
    torch.nn.init.normal_(layer.weight)
    tested = layers.CpuLayer(layer) if on_cpu else layer
    x = torch.randn(4, 3, side, side, dtype=torch.double, requires_grad=True)
    plain = F.conv2d(x, layer.weight.permute(0, 3, 1, 2), padding=1)
    plain = F.silu(layer.norm(F.max_pool2d(plain, 2) if pools else plain))
    pull = torch.randn_like(plain)
    ours, theirs = (
        (y, *torch.autograd.grad(y, (x, layer.weight), pull)) for y in (tested(x), plain)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("side", [3, 7, 15])
def test_in_bfloat16_the_fourier_convolution_is_within_one_percent(import_entry, side):
    import torch

    convolve = import_entry(NAME, "fourier").convolve
    torch.manual_seed(0)
    maps, filters = torch.randn(side, side, 4, 16), torch.randn(3, 3, 16, 8)
    exact, rounded = (
        convolve(maps, filters, side),
        convolve(maps.bfloat16(), filters.bfloat16(), side),
    )
    assert 0 < (rounded - exact).norm() < 0.01 * exact.norm()


def test_a_network_with_cpu_layers_is_saved_as_the_plain_one(import_entry, tmp_path):
    import torch

    entry = import_entry(NAME)
    model = entry.Network([4, 8], [1, 3], maximum=0.5, mean=1).eval()
    entry.use_cpu_layers(model)
    entry.save(model, tmp_path)
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(entry.restore(tmp_path)(images), model(images), atol=1e-4, rtol=0)


def test_a_checkpoint_that_names_no_pooling_takes_the_maximum(import_entry, tmp_path):
    import torch

    entry, shape = import_entry(NAME), {"widths": [4], "depths": [1]}
    state = entry.Network(**shape).state_dict()
    torch.save({"shape": shape, "state": state}, tmp_path / "weights.pt")
    assert entry.restore(tmp_path).pooling == {"maximum": 1, "mean": 0}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_muon_brings_singular_values_of_1_to_100_near_one(import_entry, dtype):
    import torch

    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(576, 64), full_matrices=False)
    step = left * torch.logspace(0, 2, 64) @ right
    even = import_entry(NAME, "optimiser").orthogonalised(step, 4, getattr(torch, dtype)).float()
    values = (left.T @ even @ right.T).diagonal()
    assert 0.5 < values.min() < values.max() < 1.3


def test_whitened_patches_have_unit_variance_and_no_correlation():
    import torch
    import torch.nn.functional as F
    from _common.sprint_network import Network

    images = torch.randn(64, 3, 32, 32, generator=torch.Generator().manual_seed(0)).cumsum(dim=3)
    model = Network([8], [1])
    model.fit_whitening(images)
    out = F.conv2d(images, model.whitening.permute(0, 3, 1, 2))[:, :12].transpose(0, 1).flatten(1)
    torch.testing.assert_close(out @ out.T / out.shape[1], torch.eye(12), atol=0.02, rtol=0)


def test_at_full_size_a_view_is_whole_pixels(import_entry):
    import torch

    images = torch.rand(2, 3, 32, 32)
    shifts, mirrors = torch.tensor([[2, -1], [0, 0]]), torch.tensor([1.0, -1.0])
    moved, mirrored = import_entry(NAME, "augment").resample(images, shifts, mirrors, 32, 32)
    torch.testing.assert_close(moved[:, 1:, :30], images[0, :, :31, 2:])
    torch.testing.assert_close(mirrored, images[1].flip(2))


def test_a_block_freezes_just_as_its_rate_reaches_zero(import_entry, config_of):
    import torch

    curriculum = import_entry(NAME, "curriculum")
    config = config_of(NAME, "learn_until=[0.5,0.8,1]", "warmup=0.1")
    rates = curriculum.rates_at(torch.tensor([0.05, 0.4, 0.6]), config)
    expected = [[0.45, 0.46875, 0.475, 0.475], [0.2, 0.5, 0.6, 0.6], [0, 0.25, 0.4, 0.4]]
    torch.testing.assert_close(rates, torch.tensor(expected))
    assert [curriculum.stage_at(done, config).frozen for done in (0.4, 0.6, 0.9)] == [0, 1, 2]


def test_passes_mirror_in_turn_and_then_skip_only_the_easiest(import_entry, config_of):
    import torch

    skipping = ("skipping.start=0.5", "skipping.easiest=0.6", "skipping.chance=1")
    config = config_of(NAME, "batch_size=10", *skipping)
    sampler = import_entry(NAME, "curriculum").Sampler(100, config, "cpu")

    def visits(batches, progress):
        signs = {}
        for _ in range(batches):
            chosen, mirrors = sampler.draw(progress)
            sampler.note(chosen, chosen / torch.tensor(100))
            signs.update(zip(chosen.tolist(), mirrors.tolist(), strict=True))
        return signs

    first, second = visits(10, 0.1), visits(10, 0.2)
    assert sorted(first) == list(range(100))
    assert second == {image: -sign for image, sign in first.items()}
    assert sorted(visits(4, 0.6)) == list(range(60, 100))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sizes=[{crop:32,side:24,until:0.5}]", "sizes must end"),
        ("sizes=[{crop:32,side:12,until:1}]", "at least 16"),
        ("learn_until=[1,1]", "one share for each"),
        ("learn_until=[1,0.5,1]", "never falls"),
        ("depths=[2,2]", "one for each"),
        ("batch_size=200", "lower it to 128"),
    ],
)
def test_a_config_that_cannot_work_is_named(trained, override, message):
    with pytest.raises(ValueError, match=message):
        trained(override)


def test_only_images_in_doubt_get_more_views():
    from _common.voting import vote

    images = np.zeros((2, 32, 32, 3), np.uint8)
    images[0, 0, 0, 0], images[1, 0, 0, 0], images[:, 0, -1, 1] = 9, 1, 5
    asked = []

    def top_left_pixel(views):
        asked.append(len(views))
        return views[:, 0, 0].astype(np.float32)

    assert vote(top_left_pixel, images, [1, 2], [3]) == [0, 1]  # the mirror image overturns one
    assert asked == [2, 1]
    with pytest.raises(ValueError, match="counts that rise"):
        vote(top_left_pixel, images, [2, 11], [3])


def test_folding_keeps_the_logits(import_entry, trained):
    import torch
    from _common.sprint_network import normalise, restore

    folder, images = trained().folder, torch.tensor(coloured(8, seed=2)[0])
    folded = import_entry("cifar10-serve", "folded").Folded(restore(folder))
    torch.testing.assert_close(
        folded(images), restore(folder)(normalise(images)), atol=1e-4, rtol=0
    )


def test_openvino_in_float32_keeps_the_logits(import_entry, trained, tmp_path):
    import torch
    from _common import onnx_engines
    from _common.sprint_network import restore

    folded = import_entry("cifar10-serve", "folded").Folded(restore(trained().folder))
    image = coloured(1, seed=2)[0]
    onnx_engines.write(folded, image, (), path := tmp_path / "model.onnx")
    got = onnx_engines.on_openvino(path, 1, INFERENCE_PRECISION_HINT="f32")(image)
    np.testing.assert_allclose(got, folded(torch.tensor(image)).detach(), atol=1e-4)


def test_a_threshold_lies_above_the_leads_that_were_overturned(import_entry):
    images = np.zeros((4, 32, 32, 3), np.uint8)
    images[:, 0, 0, 0], images[:, 0, -1, 1] = [1, 2, 3, 9], 5  # the mirror image gives class 1 five
    thresholds = import_entry("cifar10-serve").thresholds
    assert thresholds(lambda views: views[:, 0, 0].astype(float), images, [1, 2], 1.0) == [3]


def test_no_threshold_is_below_the_least_margin(
    import_entry, config_of, trained, tmp_path, monkeypatch
):
    assets, serve = {"model": trained().folder}, import_entry("cifar10-serve")
    monkeypatch.setattr(serve, "thresholds", lambda *_: [0.6, 1.5])
    saved = Saved(tmp_path, config_of("cifar10-serve", "engine=torch"), "cpu", assets)
    serve.prepare(saved, Items(coloured(16, seed=0)[0], []), tmp_path)
    assert (tmp_path / serve.THRESHOLDS).read_text() == "[2.0, 1.5]"


@pytest.mark.parametrize("engine", ["torch", "onnx", "openvino-int8"])
def test_it_is_served_as_it_was_trained(import_entry, config_of, trained, tmp_path, engine):
    assets, serve = {"model": trained().folder}, import_entry("cifar10-serve")
    saved = Saved(tmp_path, config_of("cifar10-serve", f"engine={engine}"), "cpu", assets)
    images, labels = coloured(20, seed=1)
    serve.prepare(saved, Items(coloured(16, seed=0)[0], []), tmp_path)
    assert serve.load(saved)(images) == labels.tolist()
