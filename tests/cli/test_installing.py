"""The wheel, and the Makefile's first install."""

import json
import subprocess
import sys
import zipfile

import pytest

from dawnbench.system import paths


def files_under(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_the_wheel_works_away_from_the_checkout_and_is_never_written_to(cli, tmp_path, monkeypatch):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(paths.PROJECT)).build(
        directory=str(tmp_path), versions=["standard"]
    )
    site = tmp_path / "José's packages" / ("deep" * 40)
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if "__pycache__" in name or "/." in name] == []
        archive.extractall(site)
    installed = files_under(site)
    monkeypatch.setenv("PYTHONPATH", str(site))

    run = cli("run", "digits-mlp", "smoke_first=false", "target=0.5", "--json")
    assert run.json["status"] == "reached"
    assert "part of the installed package" in cli("submit", run.folder).err
    assert cli("new", "mine").status == 0
    assert (tmp_path / "mine" / "entry.py").exists()
    listed = cli("list", "--json").json
    assert {"squad-bidaf", "imagenet", "g5.xlarge", "batch-size"} <= {
        row["name"] for rows in listed.values() for row in rows
    }
    assert files_under(site) == installed


def test_an_entry_can_make_sockets_however_deep_the_cache_is(
    cli, make_entry, tmp_path, monkeypatch
):
    monkeypatch.setenv("DAWNBENCH_HOME", str(tmp_path / ("deep" * 40)))
    code = """
from multiprocessing.connection import Listener

def train(run):
    Listener().close()
    run.start()
    take(run)

def load(saved):
    return lambda images: [0] * len(images)
"""
    done = cli("run", make_entry(code), "runtime=local", "smoke=true")
    assert done.status == 0, done.err


def test_the_harness_imports_no_framework():
    code = """
import json, pkgutil, sys, dawnbench
for module in pkgutil.walk_packages(dawnbench.__path__, "dawnbench."):
    if not module.name.startswith(("dawnbench.__main__", "dawnbench.loaders.worker.")):
        __import__(module.name)
print(json.dumps(list(sys.modules)))
"""
    imported = set(json.loads(subprocess.check_output([sys.executable, "-c", code])))
    assert "dawnbench.run.execution" in imported
    assert imported.isdisjoint({"torch", "tensorflow", "keras", "jax", "onnxruntime"})


@pytest.mark.parametrize(
    ("fails_at", "message"),
    [
        ("version_info", "3.10 or newer"),
        ("ensurepip", "python3-venv"),
        ("pip install", "Installing"),
    ],
)
def test_a_failed_first_install_says_why_and_leaves_no_venv(tmp_path, fails_at, message):
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\ncase "$*" in *"{fails_at}"*) exit 1;;\n'
        '"-m venv"*) mkdir -p .venv/bin; cp "$0" .venv/bin;; esac\n'
    )
    python.chmod(0o755)
    (tmp_path / "pyproject.toml").touch()
    command = ["make", "-f", paths.PROJECT / "Makefile", "install", "PYTHON=./python"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / ".venv").exists()
