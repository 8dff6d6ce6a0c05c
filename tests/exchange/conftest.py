import json
from pathlib import Path

import pytest

from dawnbench.exchange.importing import import_tree
from dawnbench.results import store
from dawnbench.results.schema import Result

STATED = {
    "version": "v1.0",
    "author": "Example Lab",
    "authorEmail": "lab@example.org",
    "framework": "PyTorch 1.0",
    "model": "ResNet 9",
    "hardware": "1 V100",
    "timestamp": "2018-11-06",
}
# Meets 94% at half an hour, falls below it and meets it again.
CURVE = "epoch\thours\ttop1Accuracy\n1\t0.25\t80.5\n2\t0.5\t94.0\n3\t0.75\t93.9\n4\t1.0\t94.08\n"


@pytest.fixture
def submit(tmp_path):
    """Write a submission into the tree `entries`. A field given as `...` is left out."""

    def write(place="CIFAR10/train/lab_resnet9_v100_pytorch", tsv=CURVE, **fields):
        path = tmp_path / "entries" / f"{place}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {key: value for key, value in (STATED | fields).items() if value is not ...}
        path.write_text(json.dumps(content, indent=4))
        if "/train/" in place and tsv is not None:
            path.with_suffix(".tsv").write_bytes(tsv.encode() if isinstance(tsv, str) else tsv)
        return path

    return write


@pytest.fixture
def imported(tmp_path):
    """The results of a tree that must import without a problem."""

    def read(source=tmp_path / "entries", to="imported"):
        report = import_tree(source, tmp_path / to)
        assert report.problems == []
        return [store.read(Result, Path(path)) for path in report.written]

    return read


@pytest.fixture
def problem(tmp_path):
    """The one problem of importing the tree `entries`."""

    def read():
        (message,) = import_tree(tmp_path / "entries", tmp_path / "imported").problems
        return message

    return read


@pytest.fixture
def refereed(tmp_path):
    """Write a result under `runs`: 900 s of set-up, the target after 1,800 s, $2 an hour."""

    def write(folder=None, **changes):
        content = {
            "run_id": "20260304-050607-abcdef",
            "started": "2026-03-04T05:06:07Z",
            "status": "reached",
            "ranked": True,
            "unranked_because": [],
            "entry": {"name": "resnet9", "framework": "pytorch", "seed": 7},
            "task": {"name": "cifar10", "metric": "top1", "target": 0.94, "official_data": True},
            "training": {
                "setup_seconds": 900,
                "seconds_to_target": 1800,
                "wall_seconds": 3700,
                "cost_usd": 1,
                "curve": [
                    {"epoch": 0.5, "seconds": 900, "quality": 0.57},
                    {"epoch": 1, "seconds": 1800, "quality": 0.94},
                    {"epoch": 2, "seconds": 2700, "quality": 0.9408},
                    {"epoch": 3, "seconds": 3600},
                ],
            },
            "inference": {
                "quality": 0.9401,
                "meets_target": True,
                "latency_ms": {"mean": 1.8},
                "cost_usd_per_10k": 0.01,
            },
            "system": {
                "cores": 8,
                "gpus": [{"name": "Tesla T4"}, {"name": "Tesla T4", "used": False}],
                "price": {"usd_per_hour": 2},
            },
        }
        for key, change in changes.items():
            content[key] = content.get(key, {}) | change if isinstance(change, dict) else change
        path = tmp_path / "runs" / (folder or content["run_id"]) / "result.json"
        path.parent.mkdir(parents=True)
        store.write(Result.model_validate(content), path)
        return path

    return write


@pytest.fixture
def contents():
    """Every file under a folder, with its bytes."""

    def read(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    return read
