"""CI does not run `make bench`, so it checks that each part still loads."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import run


@pytest.mark.frameworks
@pytest.mark.parametrize("name", run.PARTS)
def test_a_part_of_make_bench_can_be_imported(name):
    command = [sys.executable, "-c", f"from benchmarks.{name} import measure"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
