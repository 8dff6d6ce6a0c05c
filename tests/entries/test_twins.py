"""The TensorFlow entries: equal to their PyTorch twins, on several devices and when resumed."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pytest
from _common.squad import Corpus
from _common.text import Glove, read_glove, tokenise

from dawnbench.entry import Config, Saved
from dawnbench.system import paths

Importer = Callable[..., ModuleType]
Composer = Callable[..., Config]
TWINS = ["cifar10-resnet", "imagenet-resnet", "squad-bidaf"]


@pytest.mark.parametrize("name", TWINS)
def test_twins_have_the_same_choices_and_values(config_of: Composer, name: str) -> None:
    def choices(entry: str) -> list[str]:
        files = sorted((paths.ENTRIES / entry).glob("*/*.yaml"))
        return [f"{file.parent.name}={file.stem}" for file in files]

    assert choices(f"{name}-tf") == choices(name)
    for choice in choices(name):
        shared = config_of(name, choice)
        shared.pop("loader", None)  # TensorFlow's twin always reads with tf.data
        assert config_of(f"{name}-tf", choice) == shared


@pytest.fixture
def fresh(import_entry: Importer) -> Importer:
    """`import_entry`, with both frameworks on one thread and TensorFlow on two CPU devices."""
    import keras
    import tensorflow as tf
    import torch

    # TensorFlow fixes these at its first operation, for all tests in the process.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.set_visible_devices([], "GPU")
    two = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
    keras.config.set_dtype_policy("float32")
    torch.set_num_threads(1)

    return import_entry


def copy_weights(source: Any, target: Any, noise: float = 0.02) -> None:
    """Disturb a PyTorch model's weights, so that none is 0 or 1, and give them to a Keras model."""
    import torch

    torch.manual_seed(0)
    weights = {k: v for k, v in source.state_dict().items() if v.is_floating_point()}
    arrays = []
    for name, weight in weights.items():
        weight.add_(noise * torch.randn(weight.shape))
        array = weight.numpy()
        if "bias_hh" in name:  # Keras has one bias for an LSTM's two
            arrays[-1] = arrays[-1] + array
        elif name.endswith("filters.weight"):  # a window is letter by letter in Keras
            by_letter = array.reshape(len(array), -1, source.words.window).T
            arrays.append(by_letter.reshape(-1, len(array)))
        elif array.ndim == 4:
            arrays.append(array.transpose(2, 3, 1, 0))
        else:
            arrays.append(array if name.endswith("letters.weight") else array.T)
    target.set_weights(arrays)


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "depth", "size"),
    [
        ("cifar10-resnet", 11, 32),
        ("cifar10-resnet", 16, 32),
        ("cifar10-resnet", 20, 32),
        ("cifar10-resnet", 164, 32),
        ("imagenet-resnet", 18, 70),
        ("imagenet-resnet", 50, 96),
    ],
)
def test_with_the_same_weights_resnets_give_the_same_logits(
    fresh: Importer, name: str, depth: int, size: int
) -> None:
    import torch

    torch.manual_seed(0)
    theirs, ours = fresh(name, "resnet").ResNet(depth), fresh(f"{name}-tf", "resnet").resnet(depth)
    copy_weights(theirs, ours)
    images = np.random.default_rng(0).standard_normal((4, size, size, 3), np.float32)
    for training in (True, False):  # the first pass also moves batch norm's statistics
        with torch.no_grad():
            expected = theirs.train(training)(torch.tensor(images).movedim(3, 1)).numpy()
        scale = max(1, np.abs(expected).max())
        np.testing.assert_allclose(ours(images, training=training), expected, 0, 1e-4 * scale)

    # Untrained statistics give huge logits, and untrained branches at full strength magnify
    # float32's rounding. With fitted statistics and smaller gains, the bound holds unscaled.
    with torch.no_grad():
        for norm in (m for m in theirs.modules() if isinstance(m, torch.nn.BatchNorm2d)):
            norm.momentum = 1.0
            norm.weight *= 0.5
        theirs.train()(torch.randn(16, 3, size, size))
        expected = theirs.eval()(torch.tensor(images).movedim(3, 1)).numpy()
    copy_weights(theirs, ours, noise=0)
    np.testing.assert_allclose(ours(images, training=False), expected, 0, 1e-4)


@pytest.mark.frameworks
@pytest.mark.parametrize("recipe", ["fast", "seed"])
def test_with_the_same_weights_bidaf_gives_the_same_chances_and_loss(
    fresh: Importer, config_of: Composer, recipe: str
) -> None:
    import torch

    config = config_of("squad-bidaf", f"recipe={recipe}")
    glove = Glove({"ada": 1}, np.array([[0, 0], [1, -1]], dtype=np.float32))
    pytorch, tensorflow = fresh("squad-bidaf"), fresh("squad-bidaf-tf")
    theirs, ours = pytorch.BiDAF(config.model, 2).eval(), tensorflow.build(config, glove)
    copy_weights(theirs, ours)

    corpus = Corpus()
    short = corpus.add_passage(tokenise("Ada wrote the first program."))
    long = corpus.add_passage(tokenise("Far more words than Ada invented. " * 3))
    for passage, question in [(long, "Which inventor had more?"), (short, "Who wrote"), (long, "")]:
        corpus.add_question(passage, question)
    chosen, answers = np.arange(3), np.array([[[4, 4], [11, 12]], *[[[0, 1], [-1, -1]]] * 2])
    lexicon = pytorch.look_up(corpus.vocabulary, glove, 16, "cpu")
    expected = theirs(lexicon, pytorch.send(corpus.batch(chosen), "cpu")).detach()
    got = ours(tensorflow.reader(corpus.vocabulary, glove, 16)(corpus.batch(chosen)))
    real = expected.numpy() > -1000
    np.testing.assert_allclose(got.numpy()[real], expected.numpy()[real], 0, 1e-4)
    assert (got.numpy()[~real] < -1000).all()
    loss = pytorch.span_loss(expected, torch.tensor(answers)).item()
    assert float(tensorflow.span_loss(got, answers)) == pytest.approx(loss, abs=1e-4)


@pytest.mark.frameworks
@pytest.mark.usefixtures("fresh")
@pytest.mark.parametrize("shape", [(96, 32), (32, 40), (64, 8), (40,), (8, 4, 3, 3), (40, 3, 3, 3)])
def test_muon_adam_takes_the_same_steps_in_both_frameworks(shape):
    import keras
    import torch
    from _common.keras_trainer import build_optimizer
    from _common.muon import MuonAdam

    options = {"lr": 0.01, "ratio": 10, "muon_decay": 0.5, "momentum": 0.9, "rounds": 3}
    options["fixed_norm"] = True
    start, *gradients = np.random.default_rng(0).standard_normal((4, *shape), np.float32)
    theirs = torch.tensor(start, requires_grad=True)
    ours = keras.Variable(start.T)  # Keras has the outputs last.
    pytorch = MuonAdam([theirs], torch.float32, **options)
    tensorflow = build_optimizer(Config({"name": "muon_adam", **options}))
    tensorflow.learning_rate = 0.01
    for gradient in gradients:
        theirs.grad = torch.tensor(gradient)
        pytorch.step()
        tensorflow.apply([keras.ops.convert_to_tensor(gradient.T)], [ours])
    assert np.abs(ours.numpy() - start.T).mean() > 0.005
    np.testing.assert_allclose(ours.numpy().T, theirs.detach(), atol=1e-4)


@pytest.mark.frameworks
def test_the_cpus_lstm_has_the_outputs_and_gradients_of_the_keras_layer(fresh: Importer) -> None:
    import tensorflow as tf

    layer = fresh("squad-bidaf-tf", "lstm").LSTM(5)
    x = tf.random.stateless_normal((3, 40, 4), [0, 0])

    def outputs_and_gradients() -> list[Any]:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(5 * layer(x))
        return [y, *tape.gradient(y, [x, *layer.weights])]

    fused = outputs_and_gradients()
    layer.on_gpu = True
    for got, expected in zip(fused, outputs_and_gradients(), strict=True):
        np.testing.assert_allclose(got, expected, 1e-4, 1e-4)


@pytest.mark.frameworks
@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_on_a_gpu_the_lstm_is_cudnns_in_every_precision(fresh, monkeypatch, policy):
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    keras.config.set_dtype_policy(policy)
    layer = fresh("squad-bidaf-tf", "lstm").LSTM(8)
    layer.build((None, None, 4))

    def gradients(x):
        with tf.GradientTape() as tape:
            y = layer(x)
        return tape.gradient(y, layer.weights)

    traced = tf.function(gradients).get_concrete_function(tf.TensorSpec((None, None, 4)))
    in_cudnn = [op for op in traced.graph.get_operations() if op.type.startswith("Cudnn")]
    assert [op.type for op in in_cudnn] == ["CudnnRNNV3", "CudnnRNNBackpropV3"]
    if not tf.test.is_built_with_cuda():
        pytest.skip("this TensorFlow lists no GPU kernels")
    for op in in_cudnn:
        kernels = get_registered_kernels_for_op(op.type).kernel
        types = [kernel.constraint[0].allowed_values.list.type[0] for kernel in kernels]
        assert op.get_attr("T").as_datatype_enum in types


@pytest.mark.frameworks
def test_on_a_gpu_an_lstm_without_cudnn_is_an_error_and_not_a_slow_loop(fresh, monkeypatch):
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: ["a GPU"])
    with pytest.raises(ValueError, match="cuDNN is not supported"):
        fresh("squad-bidaf-tf", "lstm").LSTM(8)(np.zeros((1, 2, 4), np.float32))


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "depth", "millions", "digits"),
    [
        ("cifar10-resnet-tf", 56, 0.85, 2),
        ("cifar10-resnet-tf", 164, 1.7, 1),
        ("imagenet-resnet-tf", 50, 25.6, 1),
        ("imagenet-resnet-tf", 152, 60.2, 1),
    ],
)
def test_parameter_counts_are_the_papers(
    fresh: Importer, name: str, depth: int, millions: float, digits: int
) -> None:
    weights = fresh(name, "resnet").resnet(depth).trainable_weights
    assert round(sum(np.prod(weight.shape) for weight in weights) / 1e6, digits) == millions


@pytest.mark.frameworks
def test_augmenting_gives_every_shift_and_mirror_image_and_nothing_else(fresh: Importer) -> None:
    image = np.arange(1, 49, dtype=np.uint8).reshape(4, 4, 3)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    crops = [padded[y : y + 4, x : x + 4] for y in range(3) for x in range(3)]
    got = fresh("cifar10-resnet-tf", "images").crop_and_flip(np.stack([image] * 500), 1, [0, 0])
    expected = {view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])}
    assert {one.tobytes() for one in got.numpy()} == expected


@pytest.mark.frameworks
@pytest.mark.parametrize("side", [0, 8])
def test_cutout_covers_the_area_of_one_square(fresh: Importer, side: int) -> None:
    black = np.zeros((50, 32, 32, 3), np.uint8)
    cut = fresh("cifar10-resnet-tf", "images").cut_out(black, side, [0, 0])
    assert np.count_nonzero(cut, (1, 2, 3)).tolist() == [side * side * 3] * 50


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("mode", "kind", "shape"),
    [
        ("RGB", "JPEG", (900, 7)),
        ("RGB", "JPEG", (1, 1)),
        ("L", "JPEG", (50, 60)),
        ("CMYK", "JPEG", (50, 60)),
        ("RGBA", "PNG", (50, 60)),
        ("P", "PNG", (50, 60)),
    ],
)
def test_odd_photographs_are_cropped_in_their_own_colour(
    fresh: Importer, tmp_path: Path, mode: str, kind: str, shape: tuple[int, int]
) -> None:
    from PIL import Image

    image = Image.new("RGB", shape, (204, 102, 51)).convert(mode)
    image.save(path := tmp_path / "odd.JPEG", kind)
    random_crop = fresh("imagenet-resnet-tf", "crops").random_crop
    expected = np.full((16, 16, 3), image.convert("RGB").getpixel((0, 0)))
    for seed in range(10):
        np.testing.assert_allclose(random_crop(str(path), 16, 0.08, [seed, 0]), expected, 0, 3)


@pytest.mark.frameworks
@pytest.mark.usefixtures("fresh")
def test_an_epoch_has_no_example_twice_and_resuming_keeps_the_order() -> None:
    from _common.keras_images import shuffled_batches

    def order(steps: range, seed: int = 1) -> list[int]:
        batches = shuffled_batches(23, 5, seed, steps)
        return [int(index) for _, batch in batches for index in batch]

    whole = order(range(8))
    assert len(set(whole[:20])) == len(set(whole[20:])) == 20
    assert whole[:20] != whole[20:]
    assert order(range(3, 8)) == whole[15:] != order(range(3, 8), seed=2)


@pytest.mark.frameworks
@pytest.mark.parametrize("name", TWINS)
def test_twins_load_the_same_weights_and_answer_alike_in_any_batch(
    fresh: Importer, config_of: Composer, tmp_path: Path, name: str
) -> None:
    import torch

    pytorch, tensorflow = fresh(name), fresh(f"{name}-tf")
    (glove := tmp_path / "glove.txt").write_text("ada 1 -1\n")
    items: Any = np.random.default_rng(0).integers(256, size=(103, 32, 32, 3), dtype=np.uint8)
    torch.manual_seed(0)
    if name == "squad-bidaf":
        config = config_of(name, "batch_size=2")
        theirs, ours = pytorch.BiDAF(config.model, 2), tensorflow.build(config, read_glove(glove))
        contexts = ["Ada wrote the first program.", "", " \ud800 ", "Far more words. " * 9]
        items = [{"context": context, "question": "Who wrote?"} for context in contexts]
    elif name == "imagenet-resnet":
        config = config_of(name, "task=imagenette", "recipe=imagenette", "validation.crop=32")
        theirs, ours = pytorch.Classifier(config), tensorflow.build(config)
    else:
        config = config_of(name, "depth=8", "width=0.5")
        theirs, ours = pytorch.build(config), tensorflow.build(config)
    copy_weights(theirs, ours)
    torch.save(theirs.state_dict(), tmp_path / "weights.pt")
    np.savez(tmp_path / "weights.npz", *ours.get_weights())

    saved = Saved(tmp_path, config, "cpu", {"glove": glove})
    expected, predict = np.asarray(pytorch.load(saved)(items)), tensorflow.load(saved)
    np.testing.assert_array_equal(predict(items), expected)
    np.testing.assert_array_equal(predict(items[-1:]), expected[-1:])


TINY = {
    "cifar10-resnet-tf": "depth=20 stochastic_depth=true optimizer=nesterov optimizer.lr=0.01",
    "imagenet-resnet-tf": "task=imagenette depth=18 sizes.first=32 sizes.last=40",
    "squad-bidaf-tf": "model.hidden=8 model.bottleneck=8 +optimizer.eps=1e-3 clip_norm=0.1",
}


@pytest.fixture
def train_tiny(
    fresh: Importer, config_of: Composer, train: Callable[..., Saved], tmp_path: Path
) -> Callable[..., Saved]:
    """Four steps of 5 examples, which two devices share unevenly, with a checkpoint halfway."""
    from PIL import Image

    images = np.random.default_rng(0).integers(256, size=(11, 32, 32, 3), dtype=np.uint8)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "labels.npy", np.arange(11) % 3)
    paragraphs = []
    for i, image in enumerate(images):
        (folder := tmp_path / "photographs" / str(i % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{i}.JPEG")
        asked = {"question": f"Who is {i}?", "answers": [{"text": "Ada", "answer_start": 3 * i}]}
        paragraphs.append({"context": "so " * i + f"Ada is {i}.", "qas": [asked]})
    (tmp_path / "train.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    (glove := tmp_path / "glove.txt").write_text("ada 1 -1\n")

    def train_tiny(name: str, overrides: str = "", **changes: Any) -> Saved:
        short = "epochs=2 batch_size=5 checkpoints.first=1 mixed_precision=false"
        config = config_of(name, *f"{short} {TINY[name]} {overrides}".split())
        entry = SimpleNamespace(train=lambda run: fresh(name).train(replace(run, **changes)))
        data = tmp_path / "photographs" if "imagenet" in name else tmp_path
        return train(entry, config, data, glove=glove)

    return train_tiny


@pytest.mark.frameworks
def test_muon_is_refused_with_the_entry_that_has_it(train_tiny: Callable[..., Saved]) -> None:
    with pytest.raises(ValueError, match="PyTorch only"):
        train_tiny("cifar10-resnet-tf", "optimizer=muon")


def halfway(saved: Saved) -> Path:
    return saved.folder.with_stem("1")


def weights_in(folder: Path) -> Any:
    with np.load(folder / "weights.npz") as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


@pytest.mark.frameworks
@pytest.mark.parametrize("name", TINY)
def test_a_resumed_run_ends_where_an_unbroken_one_does(
    train_tiny: Callable[..., Saved], name: str
) -> None:
    unbroken = train_tiny(name)
    resumed = train_tiny(name, resume_from=halfway(unbroken))
    assert not np.array_equal(weights_in(halfway(unbroken)), weights_in(unbroken.folder))
    assert np.array_equal(weights_in(resumed.folder), weights_in(unbroken.folder))


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "overrides"), [("cifar10-resnet-tf", ""), ("squad-bidaf-tf", "model.dropout=0")]
)
def test_two_devices_give_the_weights_of_one(
    train_tiny: Callable[..., Saved], monkeypatch: pytest.MonkeyPatch, name: str, overrides: str
) -> None:
    def without_statistics(self: Any, x: Any, training: bool = False) -> Any:
        return x * self.gamma / 2 + self.beta

    monkeypatch.setattr("_common.keras_images.BatchNorm.call", without_statistics)
    one, two = (train_tiny(name, overrides, device_count=count) for count in (1, 2))
    moved = np.linalg.norm(weights_in(one.folder) - weights_in(halfway(one)))
    assert np.linalg.norm(weights_in(one.folder) - weights_in(two.folder)) < 1e-3 * moved


@pytest.mark.frameworks
@pytest.mark.usefixtures("fresh")
@pytest.mark.parametrize(("devices", "xla"), [(1, False), (1, True), (2, False)])
def test_accumulated_micro_batches_give_the_gradient_of_the_whole_batch(config_of, devices, xla):
    import keras
    import tensorflow as tf
    from _common.keras_trainer import Trainer

    plain = "batch_size=7 optimizer.momentum=0 optimizer.weight_decay=0 mixed_precision=false"
    config = config_of("imagenet-resnet-tf", *plain.split())
    run = SimpleNamespace(config=config, seed=0, device="cpu", world_size=1, device_count=devices)
    x, y = np.random.default_rng(0).standard_normal((2, 7, 3), np.float32)

    def build():
        return keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, None, False, "zeros")])

    def loss_of(model, x, y):
        too_many = tf.cast(tf.shape(x)[0] > 2, tf.float32)  # spoils the gradient
        return tf.reduce_mean(tf.reduce_sum(model(x) * y, axis=1)) * (1 - too_many)

    trainer = Trainer(run, build, loss_of, xla, micro_batch_size=2)
    parts = tf.data.Dataset.from_tensors((x, y)).rebatch(trainer.part_sizes)
    trainer.warm_up(parts)
    trainer.take_step(next(iter(trainer._distribute(parts))), tf.constant(1.0), tf.constant(0.0))
    np.testing.assert_allclose(trainer.model.get_weights()[0], -x.T @ y / 7, atol=1e-6)


@pytest.mark.frameworks
def test_imagenets_twin_passes_at_most_a_micro_batch_through_its_network(train_tiny, monkeypatch):
    import tensorflow as tf
    from _common import keras_images

    counts, cross_entropy = [], keras_images.cross_entropy

    def counted(logits, labels, smoothing):
        tf.numpy_function(lambda given: counts.append(len(given)), [labels], [])
        return cross_entropy(logits, labels, smoothing)

    monkeypatch.setattr(keras_images, "cross_entropy", counted)
    train_tiny("imagenet-resnet-tf", "micro_batch_size=3 sizes.last=32")
    assert counts == [2, 3] * 5  # the warm-up and four steps


@pytest.mark.frameworks
def test_scaling_the_loss_for_float16_changes_neither_clipping_nor_decay(
    train_tiny: Callable[..., Saved], monkeypatch: pytest.MonkeyPatch
) -> None:
    name, overrides = "squad-bidaf-tf", "model.dropout=0 +optimizer.weight_decay=0.01"
    exact = train_tiny(name, overrides)
    monkeypatch.setattr("_common.keras_device.training_policy", lambda *_: "mixed_float16")
    scaled = train_tiny(name, overrides, device_count=2)
    moved = np.linalg.norm(weights_in(exact.folder) - weights_in(halfway(exact)))
    assert np.linalg.norm(weights_in(exact.folder) - weights_in(scaled.folder)) < 0.1 * moved
