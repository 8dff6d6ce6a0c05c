"""Choosing the PyTorch entries' optimiser: a class of `torch.optim`, or one from a file."""

from types import SimpleNamespace

import pytest

from dawnbench.entry import Config

pytestmark = pytest.mark.frameworks

# All that PyTorch 2.10 documents, but LBFGS (it needs a closure), SparseAdam (sparse gradients)
# and Muon (only matrices).
CLASSES = "Adadelta Adafactor Adagrad Adam AdamW Adamax ASGD NAdam RAdam RMSprop Rprop SGD"
SIGN_DESCENT = """
import torch

class Sign(torch.optim.Optimizer):
    def __init__(self, params, lr, weight_decay=0, stride=1):
        super().__init__(params, {"lr": lr, "stride": stride})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                weight -= group["lr"] * group["stride"] * weight.grad.sign()
"""
ONE_STEP = {
    "cifar10-resnet": "depth=8 width=0.25 optimizer=adam weight_average=0",
    "imagenet-resnet": "task=imagenette depth=18 sizes.first=32 sizes.last=32 "
    "optimizer.momentum=null",
}


def build(model, decay_norms=True, file=None, **block):
    import torch
    from _common.torch_optimizers import build_optimizer

    config = Config({"optimizer": block, "decay_norms": decay_norms})
    run = SimpleNamespace(config=config, assets={"optimizer": file} if file else {})
    return build_optimizer(run, model, torch.float32)


@pytest.fixture
def model():
    import torch

    return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))


@pytest.fixture
def own_file(tmp_path):
    (path := tmp_path / "fetched-without-a-suffix").write_text(SIGN_DESCENT)
    return path


@pytest.fixture
def one_step(import_entry, config_of, train, write_images):
    """Train an entry for one step at half its peak rate, and return its classifier's bias."""
    import torch

    def one_step(name, overrides, **assets):
        usual = "epochs=1 batch_size=6 mixed_precision=false schedule.warmup=0"
        config = config_of(name, *f"{usual} {ONE_STEP[name]} {overrides}".split())
        saved = train(import_entry(name), config, write_images(name, 6), **assets)
        weights = torch.load(saved.folder / "weights.pt")
        return next(weights[key] for key in weights if key.endswith("classifier.bias"))

    return one_step


@pytest.mark.parametrize("name", CLASSES.split())
def test_a_class_of_torch_optim_steps_as_it_does_when_built_by_hand(model, name):
    import copy

    import torch

    twin = copy.deepcopy(model)
    by_hand = getattr(torch.optim, name)(twin.parameters(), lr=0.1)
    for network, optimizer in [(model, build(model, name=name, lr=0.1)), (twin, by_hand)] * 2:
        for weight in network.parameters():
            weight.grad = weight.detach() + 2
        optimizer.step()
    torch.testing.assert_close(list(model.parameters()), list(twin.parameters()))


@pytest.mark.parametrize("name", ONE_STEP)
def test_an_entry_trains_with_adamw(one_step, name):
    start = one_step(name, "optimizer.name=AdamW optimizer.lr=0")
    moved = one_step(name, "optimizer.name=AdamW optimizer.lr=0.2") - start
    assert moved.abs().tolist() == pytest.approx([0.1] * 10, abs=1e-3)  # Adam's first step is lr.


@pytest.mark.parametrize("name", ONE_STEP)
def test_an_entry_trains_with_a_class_from_the_users_file(one_step, own_file, name):
    start, end = (
        one_step(
            name,
            f"optimizer.name=Sign optimizer.lr=0.2 +optimizer.stride={stride}",
            optimizer=own_file,
        )
        for stride in (0, 3)
    )
    assert (end - start).abs().tolist() == pytest.approx([0.3] * 10)


def test_the_schedule_keeps_the_ratio_of_rates_that_a_class_gave_its_groups(one_step, own_file):
    own_file.write_text(
        SIGN_DESCENT.replace("(params, {", '([{"params": params, "lr": lr / 4}], {')
    )
    start, end = (
        one_step("cifar10-resnet", f"optimizer.name=Sign optimizer.lr={lr}", optimizer=own_file)
        for lr in (0, 0.8)
    )
    assert (end - start).abs().tolist() == pytest.approx([0.1] * 10)


@pytest.mark.parametrize(
    "block", [{"name": "sgd"}, {"name": "AdamW"}, {"name": "muon", "other_lr": 1, "momentum": 0}]
)
def test_without_decay_norms_only_matrices_decay(model, block):
    import torch

    optimizer = build(model, decay_norms=False, lr=1, weight_decay=0.5, **block)
    for weight in model.parameters():
        weight.data.fill_(1)
        weight.grad = torch.zeros_like(weight)
    optimizer.step()
    assert [weight.mean().item() for weight in model.parameters()] == [0.5, 1, 1, 1]


def test_the_fused_kernel_is_the_default_and_can_be_turned_off(model):
    assert build(model, name="adamw", lr=1).defaults["fused"]
    assert not build(model, name="adamw", lr=1, foreach=True).defaults["fused"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"name": "Lion"}, "use one of ASGD, Adadelta"),
        ({"name": "AdamW", "momentum": 0.9}, "'momentum'.*entry.optimizer.KEY=null"),
        ({"name": "muon"}, r"'other_lr'.*\+entry.optimizer.KEY=VALUE"),
        ({"name": "LBFGS"}, "needs a closure"),
    ],
)
def test_an_optimiser_that_cannot_work_is_refused_with_what_to_type(model, block, message):
    with pytest.raises(ValueError, match=message):
        build(model, lr=1, **block)


def test_a_users_file_is_never_passed_over_for_the_recipes_optimiser(model, own_file):
    with pytest.raises(ValueError, match=r"'sgd'; the file in assets\.optimizer has Sign"):
        build(model, file=own_file, name="sgd", lr=1)
