"""Every path that only a GPU takes, held against the CPU where there is one to compare with."""

import gzip
import json
import re
import shutil
from statistics import fmean

import pytest

from dawnbench.config import entries
from dawnbench.machine import nvidia
from dawnbench.profiling.worker.tracers import STEP

pytestmark = pytest.mark.gpu

# What each entry imports, and what it takes to learn the made-up data.
PHOTOS = "task=imagenette entry.epochs=8 entry.optimizer.lr=0.02 entry.checkpoints.first=8"
CIFAR = "entry.epochs=20 entry.cutout=0 entry.checkpoints.first=20"
SQUAD = "entry.epochs=8 entry.optimizer.lr=0.003 entry.checkpoints.first=8"
ENTRIES = {
    "cifar10-sprint": ("torch", "entry.samples=4000"),
    "cifar10-resnet": ("torch", f"{CIFAR} entry.width=0.25"),
    "imagenet-resnet": ("torch cv2 simplejpeg", PHOTOS),
    "squad-bidaf": ("torch", SQUAD),
    "cifar10-resnet-tf": ("tensorflow", f"{CIFAR} entry.width=0.25"),
    "imagenet-resnet-tf": ("tensorflow", PHOTOS),
    "squad-bidaf-tf": ("tensorflow", SQUAD),
    "cifar10-serve": ("torch", ""),
    "imagenet-resnet50-serve": ("torch safetensors", "task=imagenette"),
    "squad-distilbert-serve": ("torch safetensors tokenizers", ""),
}
VARIANTS = [
    *((name, "") for name in ENTRIES if not name.endswith("-serve")),
    ("cifar10-sprint", "entry.compile=true"),
    ("cifar10-sprint", "entry.mixed_precision=false"),
    ("cifar10-resnet", "optimizer=muon"),
    ("cifar10-resnet", "optimizer=rmsprop entry.mixed_precision=false"),
    ("cifar10-resnet", "entry.stochastic_depth=true"),
    ("imagenet-resnet", "loader=pytorch"),
    ("squad-bidaf", "recipe=seed entry.model.exact_match=true"),
]
WAITS = ("cudaStreamSynchronize", "cudaDeviceSynchronize", "cudaEventSynchronize")


@pytest.fixture
def arguments_of(needs):
    def arguments_of(name, overrides=""):
        modules, usual = ENTRIES[name]
        needs(*modules.split())
        return [*usual.split(), *overrides.split()]

    return arguments_of


def agreement(one, other):
    """The share of items that two runs served alike. Of five classes, the best is compared."""

    def answers(run):
        trips = json.loads((run.folder / "inference.json").read_bytes())
        best = (given[0] if isinstance(given, list) else given for given in trips["predictions"])
        return dict(zip(trips["ids"], best, strict=True))

    ours, theirs = answers(one), answers(other)
    return fmean(ours[item] == theirs[item] for item in ours)


def check_against_the_cpu(smoke, entry, arguments):
    trained = smoke("run", entry, *arguments, "seed=0")
    served = smoke("run", entry, f"checkpoint={trained.folder}", device="cpu")
    assert agreement(trained, served) >= 0.95, "the CPU gives other answers from these weights"
    # The devices draw other random numbers, so only the outcomes can be compared.
    same_recipe = trained.json["entry"]["overrides"]
    on_cpu = smoke("run", entry, *same_recipe, *without_compiling(arguments), device="cpu")
    ours, theirs = (run.json["inference"]["quality"] for run in (trained, on_cpu))
    assert theirs >= 0.7, "the CPU learns too little for a comparison"
    assert ours >= theirs - 0.25, "the GPU learns less than the CPU"


def without_compiling(arguments):
    return [argument.replace("compile=true", "compile=false") for argument in arguments]


def profiled(smoke, entry, arguments):
    """The profile of twenty steps, and the events of its trace."""
    done = smoke("profile", entry, *arguments, "profiler.skip=5", "profiler.steps=20")
    (rank,) = done.json["ranks"]
    (trace,) = done.cwd.glob(f"results/*/profile-*/{rank['trace']}")
    return rank, json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


def check_that_steps_do_not_wait(events):
    steps = [e for e in events if e.get("name") == STEP and e["cat"] == "user_annotation"]
    waits = [event["ts"] for event in events if event.get("name") in WAITS]
    waiting = sum(any(0 <= at - step["ts"] <= step["dur"] for at in waits) for step in steps)
    assert len(steps) == 20
    # The window's end waits, and so may a line of the log or a new pass over the data.
    assert 1 <= waiting <= 5, f"{waiting} of 20 steps waited for the GPU"


def test_doctor_finds_the_gpu(cli):
    done = cli("doctor")
    print(done.out)
    assert f"{nvidia.installed()[0].name}, driver" in done.out
    assert done.status == 0


@pytest.mark.parametrize(("name", "overrides"), VARIANTS)
def test_an_entry_learns_and_answers_as_on_the_cpu(smoke, arguments_of, name, overrides):
    check_against_the_cpu(smoke, name, arguments_of(name, overrides))


@pytest.mark.parametrize("name", [name for name in ENTRIES if name.endswith("-serve")])
def test_each_engine_answers_as_the_cpu_does(smoke, arguments_of, name):
    arguments = arguments_of(name)
    by_default = smoke("run", name, *arguments)
    assert by_default.json["entry"]["config"]["engine"]["name"] == "cuda-graphs"
    on_cpu = smoke("run", name, *arguments, "engine=torch", device="cpu")
    assert agreement(smoke("run", name, *arguments, "engine=torch"), on_cpu) >= 0.95
    assert agreement(by_default, on_cpu) >= 0.8  # float16 overturns untrained models' close calls


@pytest.mark.parametrize(
    ("name", "fused"),
    [
        ("cifar10-sprint", "cudaGraphLaunch"),
        ("cifar10-resnet", "aten::_fused_sgd_"),
        ("imagenet-resnet", "aten::_fused_sgd_"),
        ("squad-bidaf", "aten::_cudnn_rnn_backward"),
    ],
)
def test_steps_use_fused_kernels_and_do_not_wait_for_the_gpu(smoke, arguments_of, name, fused):
    rank, events = profiled(smoke, name, arguments_of(name))
    assert sum(event.get("name") == fused for event in events) >= 20
    assert rank["breakdown"]["tensor_cores"]["used"] > 0
    assert rank["peak_gpu_memory_bytes"] > 0
    check_that_steps_do_not_wait(events)


@pytest.mark.parametrize("framework", ["pytorch", "tensorflow"])
def test_a_new_entry_takes_the_gpu_by_itself(cli, smoke, needs, tmp_path, framework):
    needs(framework.removeprefix("py"))
    cli("new", tmp_path / "mine", "--task", "cifar10", "--framework", framework)
    assert smoke("run", tmp_path / "mine", device="auto").json["system"]["device"] == "cuda"


def test_a_watched_run_is_resumed_on_the_gpu(smoke, arguments_of):
    first = smoke("run", "squad-bidaf", *arguments_of("squad-bidaf", "entry.epochs=1 watch=true"))
    resumed = smoke("run", "squad-bidaf", f"resume={first.folder}", "entry.epochs=8")
    assert resumed.json["training"]["curve"][-1]["epoch"] == 8
    assert resumed.json["inference"]["quality"] >= 0.5


@pytest.mark.parametrize("name", ["cifar10-resnet", "cifar10-resnet-tf"])
def test_two_gpus_learn_together(smoke, arguments_of, name):
    if len(nvidia.installed()) < 2:
        pytest.skip("needs two GPUs")
    result = smoke("run", name, *arguments_of(name, "gpus=2")).json
    assert sum(gpu["used"] for gpu in result["system"]["gpus"]) == 2
    assert result["inference"]["quality"] >= 0.7


def test_nvml_reports_what_a_known_load_uses(smoke, needs, make_entry):
    needs("torch")
    entry = make_entry("""
        import torch

        def train(run):
            held = torch.ones(2**28, device="cuda")  # 1 GiB
            run.start()
            while run.elapsed() < 3:
                held.sum().item()
            take(run)
    """)
    result = smoke("run", entry).json
    print(json.dumps([result["system"], result["entry"]["packages"]]))
    usage, (point,) = result["system"]["usage"], result["training"]["curve"]
    assert 2**30 < usage["peak_gpu_memory_bytes"] < result["system"]["gpus"][0]["memory_bytes"]
    assert usage["gpu_percent"] > 10
    if "gpu" not in result["system"]["energy_of"]:
        pytest.skip("this GPU has no energy counter")
    assert 10 < point["energy_joules"] / point["seconds"] < 2000  # watts


def test_a_loader_feeds_a_model_on_the_gpu(smoke, needs):
    needs("torch", "cv2", "simplejpeg")
    sweep = smoke("loaders", "loader=default,pytorch", "data=generated", "mode=model").json
    assert sweep["system"]["device"] == "cuda"
    assert [cell["status"] for cell in sweep["cells"]] == ["measured", "measured"]


def test_nsight_systems_writes_its_report(smoke, arguments_of):
    if not shutil.which("nsys"):
        pytest.skip("needs nsys on PATH")
    done = smoke("profile", "cifar10-resnet", *arguments_of("cifar10-resnet", "profiler=nsys"))
    assert list(done.cwd.glob("results/*/profile-*/recording/nsys/report.*"))


@pytest.fixture
def planted(tmp_path):
    """A copy of cifar10-resnet with one line changed."""

    def plant(right, wrong):
        entries.write_tree(entries.find("cifar10-resnet").files, folder := tmp_path / "planted")
        code, changed = re.subn(re.escape(right), wrong, (folder / "entry.py").read_text())
        assert changed == 1
        (folder / "entry.py").write_text(code)
        return folder

    return plant


@pytest.mark.parametrize(
    ("right", "wrong", "finding"),
    [
        (".argmax(dim=1)", ".roll(int(images.is_cuda), 1).argmax(dim=1)", "other answers"),
        ("labels[chosen]))", "labels[chosen].roll(int(images.is_cuda))))", "learns less"),
    ],
)
def test_a_planted_fault_is_found(smoke, arguments_of, planted, right, wrong, finding):
    with pytest.raises(AssertionError, match=finding):
        check_against_the_cpu(smoke, planted(right, wrong), arguments_of("cifar10-resnet"))


def test_a_planted_wait_is_found(smoke, arguments_of, planted):
    entry = planted("labels[chosen]))", "labels[chosen.cpu()]))")
    _, events = profiled(smoke, entry, arguments_of("cifar10-resnet"))
    with pytest.raises(AssertionError, match="20 of 20 steps waited"):
        check_that_steps_do_not_wait(events)
