"""Runs the real command on this machine's GPU. docs/gpu.md describes the suite."""

import pytest

from gpu.machine import CPU_STANDS_IN, PYTHON, gpu_count


@pytest.fixture(autouse=True)
def own_machine(home, offline, monkeypatch):
    """Replace the fixture that hides the GPUs. There is still no Docker and no download."""
    if not CPU_STANDS_IN and not gpu_count():
        pytest.skip("needs an NVIDIA GPU")
    monkeypatch.setenv("DAWNBENCH_HOME", str(home))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{home}/no-engine")


@pytest.fixture
def smoke(cli, monkeypatch):
    """Run a command on made-up data. It must succeed, and its output goes into the report."""

    def call(command, *arguments, device="cuda"):
        if CPU_STANDS_IN:  # A planted fault reads this variable to act only on the "GPU".
            monkeypatch.setenv("STANDS_IN_FOR_GPU", "" if device == "cpu" else "1")
            device = "cpu"
        given = (command, *arguments, "smoke=true", f"device={device}")
        done = cli(*given, "runtime=local", f"runtime.python={PYTHON}", "--json")
        print("$ dawnbench", *given, f"\n{done.err}")
        assert done.status == 0, done.err
        return done

    return call
