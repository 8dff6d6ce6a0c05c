"""Each profiler on the GPU, and what its trace shows: fused kernels, and no waiting."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from gpu.machine import CPU_STANDS_IN, needs_real_gpu
from gpu.recipes import arguments_of
from gpu.traces import check_that_steps_do_not_wait

pytestmark = pytest.mark.gpu

STEPS = 20


def profiled(smoke, entry, arguments):
    """Return the profile of an entry's steps, and the events of its trace."""
    done = smoke("profile", entry, *arguments, "profiler.skip=5", f"profiler.steps={STEPS}")
    (rank,) = done.json["ranks"]
    (trace,) = done.cwd.glob(f"results/*/profile-*/{rank['trace']}")
    return rank, json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


@pytest.mark.parametrize(
    ("name", "fused"),
    [
        pytest.param("cifar10-sprint", "cudaGraphLaunch", marks=needs_real_gpu),
        ("cifar10-resnet", "aten::_fused_adam_"),
        ("imagenet-resnet", "aten::_fused_sgd_"),
        pytest.param("squad-bidaf", "aten::_cudnn_rnn_backward", marks=needs_real_gpu),
    ],
)
def test_steps_use_fused_kernels_and_do_not_wait_for_the_gpu(smoke, name, fused):
    rank, events = profiled(smoke, name, arguments_of(name))
    assert sum(event.get("name") == fused for event in events) >= STEPS
    if CPU_STANDS_IN:
        pytest.skip("Tensor Cores and waits need a real GPU")
    assert rank["breakdown"]["tensor_cores"]["used"] > 0
    assert rank["peak_gpu_memory_bytes"] > 0
    check_that_steps_do_not_wait(events, STEPS)


def test_tensorflows_profile_shows_the_fused_lstm(smoke):
    rank, events = profiled(smoke, "squad-bidaf-tf", arguments_of("squad-bidaf-tf"))
    fused = "BlockLSTMV2" if CPU_STANDS_IN else "CudnnRNNV3"
    assert sum(event.get("name") == fused for event in events) >= STEPS
    assert CPU_STANDS_IN or (rank["breakdown"]["kernels"] and rank["peak_gpu_memory_bytes"])


@needs_real_gpu
@pytest.mark.parametrize("program", ["nsys", "dlprof"])
def test_nvidias_profiler_writes_its_report(smoke, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    arguments = arguments_of("cifar10-resnet", f"profiler={program}")
    done = smoke("profile", "cifar10-resnet", *arguments)
    assert list(done.cwd.glob(f"results/*/profile-*/recording/{program}/*"))


@needs_real_gpu
def test_a_planted_wait_is_found(smoke, tmp_path):
    source = Path(__file__).parents[2] / "entries" / "cifar10-resnet"
    entry = shutil.copytree(source, tmp_path / "planted")
    code = (entry / "entry.py").read_text()
    (entry / "entry.py").write_text(code.replace("labels[chosen]", "labels[chosen.cpu()]"))
    _, events = profiled(smoke, entry, arguments_of("cifar10-resnet"))
    with pytest.raises(AssertionError, match=f"{STEPS} of {STEPS} steps waited"):
        check_that_steps_do_not_wait(events, STEPS)
