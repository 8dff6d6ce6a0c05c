"""What the GPU tests run on: the Python with the frameworks, and the GPU or its stand-in."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pynvml
import pytest

_GIVEN = Path(os.environ.get("FRAMEWORK_PYTHON") or sys.executable).expanduser()
PYTHON = str(Path(shutil.which(_GIVEN) or _GIVEN).absolute())  # Tests run in other folders.
CPU_STANDS_IN = os.environ.get("GPU_TEST_DEVICE") == "cpu"

needs_real_gpu = pytest.mark.skipif(CPU_STANDS_IN, reason="needs a real GPU")


@cache
def gpu_count():
    try:
        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return 0


@cache
def _is_installed(module):
    found = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    return subprocess.run([PYTHON, "-c", found]).returncode == 0


def needs(*modules):
    """Skip the test, and name what is missing, unless FRAMEWORK_PYTHON has these modules."""
    if missing := [module for module in modules if not _is_installed(module)]:
        pytest.skip(f"needs {' and '.join(missing)} in FRAMEWORK_PYTHON")
