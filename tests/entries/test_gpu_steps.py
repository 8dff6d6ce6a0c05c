"""Each PyTorch entry's GPU recipe at full size, on a GPU simulated by `meta_gpu.py`.

Run it with `-s -k memory` to print the table of docs/gpu.md.
"""

import json
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

ENTRIES = Path(__file__).parents[2] / "entries"
T4, A100 = (7, 5), (8, 0)
GIB = 2**30
# A T4 has 15 GiB. This leaves a third for CUDA itself, cuDNN's workspaces and fragmentation.
BUDGET = 10 * GIB
STEPS = 3
TRAINED = ["cifar10-sprint", "cifar10-resnet", "imagenet-resnet", "squad-bidaf"]


class Enough(Exception):
    pass


def gpu_overrides(name):
    config = yaml.safe_load((ENTRIES / name / "config.yaml").read_text())
    return config.get("by_device", {}).get("cuda", [])


@pytest.fixture
def write_longest_passages(tmp_path):
    """Write SQuAD's worst case: each question has its own passage, of the greatest length kept."""

    def write(config):
        asked = {"question": "who " * 60, "answers": [{"text": "ada", "answer_start": 0}]}
        paragraphs = []
        for number in range(config.batch_size):
            words = (f"w{number % 50}x{i}" for i in range(config.longest_passage - 1))
            paragraphs.append({"context": f"ada {' '.join(words)}", "qas": [asked]})
        (tmp_path / "train.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
        (tmp_path / "glove.txt").write_text("ada" + " 1" * config.glove_dim)
        return tmp_path

    return write


@pytest.fixture
def simulate(import_entry, config_of, write_images, write_longest_passages, monkeypatch):
    """Take an entry's first steps. Return the GPU, whose `waits` are only those of the steps."""
    from entries.meta_gpu import MetaGpu

    def simulate(name, overrides="", card=T4, plant=None):
        # Neither the compiler nor a checkpoint can work without values.
        simulated = "compile=false" if name == "cifar10-sprint" else "checkpoints.first=99"
        config = config_of(name, *gpu_overrides(name), simulated, *overrides.split())
        if config.task == "squad":
            data = write_longest_passages(config)
        else:
            data = write_images(name, config.batch_size * (STEPS if "cifar" in name else 1))
        entry, gpu = import_entry(name), MetaGpu(card)
        if plant:
            function, fault = plant
            right = getattr(entry, function)
            monkeypatch.setattr(entry, function, lambda *given: fault(right(*given)))

        def steps(batches):
            for number, batch in enumerate(islice(batches, STEPS)):
                if number == 0:  # Loading the data may wait.
                    gpu.waits.clear()
                yield batch
            assert number == STEPS - 1
            raise Enough

        run = SimpleNamespace(
            **{"config": config, "seed": 0, "device": "cuda", "rank": 0, "world_size": 1},
            **{"device_count": 1, "resume_from": None, "repackaged": None},
            assets={"glove": data / "glove.txt"},
            start=lambda: data,
            steps=steps,
            elapsed=lambda: 0,
        )
        with gpu, pytest.raises(Enough):
            entry.train(run)
        return gpu

    return simulate


@pytest.mark.parametrize("choice", ["recipe/gpu", "engine/cuda-graphs"])
def test_every_entry_picks_its_gpu_recipe_and_engine_by_itself(choice):
    names = [file.parents[1].name for file in ENTRIES.glob(f"*/{choice}.yaml")]
    assert len(names) >= 3
    assert [name for name in names if choice.replace("/", "=") not in gpu_overrides(name)] == []


def test_every_pytorch_entry_that_trains_is_simulated():
    names = (ENTRIES / "reference.txt").read_text().split()
    in_pytorch = [
        n for n in names if "dawnbench-pytorch" in (ENTRIES / n / "Dockerfile").read_text()
    ]
    assert {n for n in in_pytorch if "def train(" in (ENTRIES / n / "entry.py").read_text()} == set(
        TRAINED
    )


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "overrides", "card"),
    [
        *((name, "", card) for name in TRAINED for card in (T4, A100)),
        ("cifar10-resnet", "depth=20 stochastic_depth=true", T4),
        ("cifar10-resnet", "optimizer=adam optimizer.name=AdamW clip_norm=1", T4),
        ("cifar10-resnet", "optimizer=muon", A100),
        ("cifar10-resnet", "optimizer=rmsprop mixed_precision=false", T4),
    ],
)
def test_a_step_stays_on_the_gpu_and_never_waits_for_it(simulate, name, overrides, card):
    gpu = simulate(name, overrides, card)
    assert gpu.waits == []
    fused = gpu.operations & {"_fused_sgd_", "_fused_adam_", "_fused_adamw_"}
    assert overrides or fused or gpu.graphs


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        (name, recipe)
        for name in TRAINED
        for recipe in ("", "recipe=seed")
        if "sprint" not in name or not recipe
    ],
)
def test_a_recipe_fits_the_memory_of_a_16_gb_card(simulate, name, overrides):
    gpu = simulate(name, overrides)
    print(f"\n| {name} | {overrides} | {gpu.saved_bytes / GIB:.2f} | {gpu.peak_bytes / GIB:.2f} |")
    assert 0 < gpu.saved_bytes < gpu.peak_bytes < BUDGET


@pytest.mark.frameworks
def test_without_accumulation_imagenet_needs_more_memory_than_a_t4_has(simulate):
    gpu = simulate("imagenet-resnet", "micro_batch_size=0")
    print(f"\n| no accumulation | {gpu.saved_bytes / GIB:.2f} | {gpu.peak_bytes / GIB:.2f} |")
    assert gpu.saved_bytes > 15 * GIB


@pytest.mark.frameworks
@pytest.mark.parametrize("card", [(7, 0), T4, A100, (9, 0)])
def test_bidafs_lstms_get_a_type_that_every_cudnn_takes(simulate, card):
    import torch

    dtypes = simulate("squad-bidaf", "batch_size=2", card).lstm_dtypes
    assert torch.float16 in dtypes
    assert dtypes <= torch.backends.cudnn.CUDNN_TENSOR_DTYPES - {torch.bfloat16}


@pytest.mark.frameworks
def test_a_tensor_left_on_the_cpu_is_found(simulate):
    import torch

    with pytest.raises(AssertionError, match="both the CPU and the GPU"):
        simulate("cifar10-resnet", "depth=8", plant=("normalise", lambda x: x * torch.ones(32)))


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (lambda x: x - x.mean().item(), ["reading a value"]),
        (lambda x: x.cpu().to("cuda"), ["a copy to the CPU", "a copy to the GPU"]),
        (lambda x: x[x.flatten(1).any(1)], ["indexing with a mask"]),
    ],
)
def test_a_wait_in_a_step_is_found(simulate, fault, waits):
    assert simulate("cifar10-resnet", "depth=8", plant=("normalise", fault)).waits == waits * STEPS


@pytest.mark.frameworks
def test_a_wait_inside_a_cuda_graph_is_found(simulate):
    with pytest.raises(AssertionError, match="cannot capture"):
        simulate("cifar10-sprint", plant=("augment", lambda x: x - x.mean().item()))
