"""Each entry, precision and engine on the GPU, compared with the CPU."""

import json
import os
import subprocess
from pathlib import Path
from statistics import fmean

import pytest

from gpu.machine import CPU_STANDS_IN, PYTHON, gpu_count, needs, needs_real_gpu
from gpu.recipes import ENTRIES, arguments_of

pytestmark = pytest.mark.gpu

SERVED = [name for name in ENTRIES if name.endswith("-serve")]
VARIANTS = [
    *((name, "") for name in ENTRIES if name not in SERVED),
    ("cifar10-sprint", "entry.compile=true"),
    ("cifar10-sprint", "entry.mixed_precision=false"),
    ("cifar10-resnet", "optimizer=muon"),
    ("cifar10-resnet", "optimizer=rmsprop entry.mixed_precision=false"),
    ("cifar10-resnet", "optimizer=adam entry.optimizer.name=AdamW entry.optimizer.lr=0.01"),
    ("cifar10-resnet", "entry.stochastic_depth=true entry.last_survival=0.9"),
    ("imagenet-resnet", "loader=pytorch"),
    ("squad-bidaf", "recipe=seed entry.model.exact_match=true"),
]


def agreement(one, other):
    """Return the share of items that two runs answered alike. A top five counts by its best."""

    def answers(run):
        trips = json.loads((run.folder / "inference.json").read_bytes())
        best = (given[0] if isinstance(given, list) else given for given in trips["predictions"])
        return dict(zip(trips["ids"], best, strict=True))

    ours, theirs = answers(one), answers(other)
    return fmean(ours[item] == theirs[item] for item in ours)


@pytest.mark.parametrize(("name", "overrides"), VARIANTS)
def test_an_entry_learns_and_answers_as_on_the_cpu(smoke, name, overrides):
    if "compile=true" in overrides and not CPU_STANDS_IN:
        needs("triton")
    trained = smoke("run", name, *arguments_of(name, overrides), "seed=0")
    served = smoke("run", name, f"checkpoint={trained.folder}", device="cpu")
    assert agreement(trained, served) >= 0.95, "the CPU gives other answers from these weights"

    # The devices draw different random numbers, so only the quality can be compared.
    recipe = [*trained.json["entry"]["overrides"], *arguments_of(name, overrides)]
    uncompiled = (override.replace("compile=true", "compile=false") for override in recipe)
    on_cpu = smoke("run", name, *uncompiled, "seed=1", device="cpu")
    ours, theirs = (run.json["inference"]["quality"] for run in (trained, on_cpu))
    print(f"quality: {ours:.2f} on the GPU, {theirs:.2f} on the CPU")
    assert theirs >= 0.7, "the CPU learns too little for a comparison"
    assert ours >= theirs - 0.25, "the GPU learns less than the CPU"


@pytest.mark.parametrize("name", SERVED)
def test_each_engine_answers_as_the_cpu_does(smoke, name):
    arguments = arguments_of(name)
    on_cpu = smoke("run", name, *arguments, "engine=torch", device="cpu")
    assert agreement(smoke("run", name, *arguments, "engine=torch"), on_cpu) >= 0.95
    if CPU_STANDS_IN:
        pytest.skip("engine=cuda-graphs needs a real GPU")
    by_default = smoke("run", name, *arguments)
    assert by_default.json["entry"]["config"]["engine"]["name"] == "cuda-graphs"
    assert agreement(by_default, on_cpu) >= 0.8  # Float16 flips an untrained model's near ties.


ENGINE_ERRORS = """
import copy, json, sys
import numpy as np, torch
from _common import torch_engines

torch.manual_seed(0)
torch.backends.cudnn.allow_tf32 = False
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Conv2d(16, 8, 3))
forward = getattr(torch_engines, sys.argv[1])(copy.deepcopy(model), sys.argv[2])
random, errors = np.random.default_rng(0), []
for side in (8, 8, 11, 11, 8):
    image = random.random((1, 3, side, side), np.float32)
    expected = model(torch.tensor(image)).detach().numpy()
    errors.append(float(np.abs(forward(image) - expected).max() / np.abs(expected).max()))
print(json.dumps(errors))
"""


@pytest.mark.parametrize(
    ("engine", "tolerance"), [("eager", 1e-4), pytest.param("graphed", 1e-2, marks=needs_real_gpu)]
)
def test_an_engine_gives_each_input_and_shape_the_cpus_numbers(engine, tolerance):
    needs("torch")
    command = [PYTHON, "-c", ENGINE_ERRORS, engine, "cpu" if CPU_STANDS_IN else "cuda"]
    path = {"PYTHONPATH": str(Path(__file__).parents[2] / "entries")}
    assert max(json.loads(subprocess.check_output(command, env=os.environ | path))) < tolerance


@needs_real_gpu
@pytest.mark.parametrize("framework", ["pytorch", "tensorflow", "jax"])
def test_a_new_entry_takes_the_gpu_by_itself(cli, smoke, tmp_path, framework):
    needs(framework.removeprefix("py"))
    cli("new", tmp_path / "mine", "--task", "cifar10", "--framework", framework)
    assert smoke("run", tmp_path / "mine", device="auto").json["system"]["device"] == "cuda"


def test_a_watched_run_is_resumed_on_the_gpu(smoke):
    first = smoke("run", "squad-bidaf", *arguments_of("squad-bidaf", "entry.epochs=1 watch=true"))
    resumed = smoke("run", "squad-bidaf", f"resume={first.folder}", "entry.epochs=4")
    assert resumed.json["training"]["curve"][-1]["epoch"] == 4
    assert resumed.json["inference"]["quality"] >= 0.5


@pytest.mark.parametrize("name", ["cifar10-resnet", "cifar10-resnet-tf"])
def test_two_gpus_learn_together(smoke, name):
    if gpu_count() < 2 and not CPU_STANDS_IN:
        pytest.skip("needs two GPUs")
    result = smoke("run", name, *arguments_of(name, "gpus=2 seed=0")).json
    assert CPU_STANDS_IN or sum(gpu["used"] for gpu in result["system"]["gpus"]) == 2
    assert result["inference"]["quality"] >= 0.7


def test_a_loader_feeds_a_model_on_the_gpu(smoke):
    needs("torch", "cv2", "simplejpeg")
    sweep = smoke("loaders", "loader=default,pytorch", "data=generated", "mode=model").json
    assert sweep["system"]["device"] == ("cpu" if CPU_STANDS_IN else "cuda")
    assert [cell["status"] for cell in sweep["cells"]] == ["measured", "measured"]
