"""The real command on this machine's GPU, with the frameworks of FRAMEWORK_PYTHON."""

import os
import subprocess
import sys
from functools import cache

import pytest

from dawnbench.machine import nvidia

PYTHON = os.environ.get("FRAMEWORK_PYTHON") or sys.executable


@pytest.fixture(autouse=True)
def own_machine(home, monkeypatch):
    """As for all other tests, but with the GPUs."""
    if not nvidia.installed():
        pytest.skip("needs an NVIDIA GPU")
    monkeypatch.setenv("DAWNBENCH_HOME", str(home))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{home}/no-engine")


@cache
def _is_installed(module):
    found = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    return subprocess.run([PYTHON, "-c", found]).returncode == 0


@pytest.fixture
def needs():
    def needs(*modules):
        if missing := [module for module in modules if not _is_installed(module)]:
            pytest.skip(f"needs {' and '.join(missing)} in FRAMEWORK_PYTHON")

    return needs


@pytest.fixture
def smoke(cli):
    """A command on made-up data, which must succeed. Its output goes into the report."""

    def call(command, *arguments, device="cuda"):
        given = (command, *arguments, "smoke=true", f"device={device}")
        done = cli(*given, "runtime=local", f"runtime.python={PYTHON}", "--json")
        print("$ dawnbench", *given, f"\n{done.err}")
        assert done.status == 0, done.err
        return done

    return call
