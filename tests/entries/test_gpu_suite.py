"""The GPU suite can fail. It runs here on a copy of the project, with the CPU standing in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gpu.recipes import ENTRIES
from gpu.traces import STEP, check_that_steps_do_not_wait

PROJECT = Path(__file__).parents[2]
ONE_TEST = "test_answers.py::test_an_entry_learns_and_answers_as_on_the_cpu[cifar10-resnet-]"
ON_GPU = 'int(bool(__import__("os").environ["STANDS_IN_FOR_GPU"]))'


@pytest.fixture
def run_suite(tmp_path):
    """Run a test of the suite with one change to cifar10-resnet. Return the status and report."""
    for part in ("harness", "conf", "docker", "entries", "tests"):
        ignored = shutil.ignore_patterns("__pycache__", *["results"] * (part == "entries"))
        shutil.copytree(PROJECT / part, tmp_path / part, ignore=ignored)
    shutil.copy(PROJECT / "pyproject.toml", tmp_path)

    def run_suite(right="", wrong="", **variables):
        entry = tmp_path / "entries" / "cifar10-resnet" / "entry.py"
        code = entry.read_text()
        assert right in code
        entry.write_text(code.replace(right, wrong))
        usual = {"GPU_TEST_DEVICE": "cpu", "FRAMEWORK_PYTHON": sys.executable}
        environment = os.environ | usual | {"PYTHONPATH": str(tmp_path / "harness")} | variables
        options = ["-m", "gpu", "--junitxml=report.xml", "-o", "junit_logging=all"]
        command = [sys.executable, "-m", "pytest", f"tests/gpu/{ONE_TEST}", *options]
        status = subprocess.run(command, cwd=tmp_path, env=environment).returncode
        (case,) = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
        return status, case

    return run_suite


@pytest.mark.frameworks
def test_a_correct_entry_passes_and_the_report_has_its_commands(run_suite):
    status, case = run_suite()
    assert status == 0
    assert case.findtext("system-out").count("$ dawnbench run cifar10-resnet") == 3


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("right", "wrong", "finding"),
    [
        (".argmax(dim=1)", f".roll({ON_GPU}, 1).argmax(dim=1)", "the CPU gives other answers"),
        ("labels[chosen]", f"labels[chosen].roll({ON_GPU})", "the GPU learns less"),
    ],
    ids=["prediction", "training"],
)
def test_a_fault_that_only_the_gpu_has_fails_the_suite(run_suite, right, wrong, finding):
    status, case = run_suite(right, wrong)
    assert status == 1
    assert finding in case.find("failure").get("message")


def test_a_missing_framework_is_skipped_by_name(run_suite, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    status, case = run_suite(FRAMEWORK_PYTHON="bare/bin/python")
    assert status == 0
    assert case.find("skipped").get("message") == "needs torch in FRAMEWORK_PYTHON"


def test_the_suite_has_every_reference_entry_that_can_use_a_gpu():
    names = (PROJECT / "entries" / "reference.txt").read_text().split()
    bases = {name: (PROJECT / "entries" / name / "Dockerfile").read_text() for name in names}
    assert set(ENTRIES) == {name for name in names if "dawnbench-plain" not in bases[name]}


@pytest.mark.parametrize(
    ("waiting", "finding"), [(range(8), "8 of 8 steps waited"), ([], "does not record waits")]
)
def test_a_trace_passes_only_if_few_steps_wait(waiting, finding):
    def trace(waiting):
        steps = [{"name": STEP, "cat": "user_annotation", "ts": 10 * n, "dur": 8} for n in range(8)]
        return steps + [{"name": "cudaStreamSynchronize", "ts": 10 * n + 4} for n in waiting]

    check_that_steps_do_not_wait(trace([7]), 8)
    with pytest.raises(AssertionError, match=finding):
        check_that_steps_do_not_wait(trace(waiting), 8)
