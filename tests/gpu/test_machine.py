"""What the harness reads from the driver. The output describes the machine in the report."""

import json

import pytest

from gpu.machine import needs, needs_real_gpu

pytestmark = [pytest.mark.gpu, needs_real_gpu]


def test_doctor_finds_the_gpu(cli):
    done = cli("doctor")
    print(done.out)
    assert ", driver " in done.out
    assert done.status == 0


def test_nvml_reports_what_a_known_load_uses(smoke, make_entry):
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
