"""A library in its own image: from a real S3 server on loopback, and under a real entry."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import requests

from dawnbench.loaders.bucket import Bucket
from dawnbench.system import UserError
from planted import plant

pytestmark = pytest.mark.container
SECRET = "a-secret-of-this-test"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """SeaweedFS with one empty bucket, and the variables that lead to it."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
        ports = {name: s.getsockname()[1] for name, s in zip(PORTS, servers, strict=True)}
    keys = {"accessKey": "test", "secretKey": SECRET}
    user = {"name": "test", "credentials": [keys], "actions": ["Admin"]}
    (folder := tmp_path / "weed").mkdir()
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=30"
    options += " -master.volumeSizeLimitMB=64 -s3 -s3.port.iceberg=0 -s3.config=s3.json"
    command = ["weed", "server", *options.split(), *(f"-{k}={v}" for k, v in ports.items())]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(requests.ConnectionError, UserError):
                    requests.post(
                        f"http://127.0.0.1:{ports['filer.port']}/buckets/mine/", timeout=5
                    )
                    Bucket("s3://mine")
                    break
                time.sleep(0.2)
            yield "s3://mine/a-folder"
        finally:
            server.kill()


def test_every_epoch_comes_over_the_network_and_no_key_is_kept(cli, bucket, tmp_path, monkeypatch):
    arguments = (
        "loaders",
        "loader=webdataset,default",
        "data=cifar10",
        "smoke=true",
        "mode=remote",
    )
    done = cli(*arguments, f"remote={bucket}", "runtime=docker", "--json")
    streamed, ours = done.json["cells"]
    assert (streamed["status"], ours["status"]) == ("measured", "unsupported"), done.err
    assert streamed["measurement"]["network_bytes_per_sample"] > 32 * 32 * 3
    kept = [path.read_text() for path in (tmp_path / "results").rglob("*.*")]
    assert len(kept) == 3 and not any(SECRET in text for text in kept)

    fails = "import os; print(os.environ); raise OSError(os.environ['AWS_SECRET_ACCESS_KEY'])"
    loader = plant(tmp_path, "tells", "draw = random", f"{fails}; draw = random")
    Path(loader).write_text("name: tells\ntitle: tells\nmodes: [remote]\n")
    failed = cli(*arguments, f"remote={bucket}", f"loader={loader}", "output=told", "--json")
    assert "$AWS_SECRET_ACCESS_KEY" in failed.json["cells"][0]["reason"]
    assert not any(SECRET in path.read_text() for path in (tmp_path / "told").rglob("*.*"))

    assert "cannot be used" in cli(*arguments, "remote=s3://absent").err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refused = cli(*arguments, f"remote={bucket}")
    assert refused.status == 2 and "403" in refused.err


def test_an_entry_gets_its_loaders_format_only_when_the_clock_starts(cli, make_entry):
    code = """
import _loaders, webdataset

def train(run):
    try:
        before = os.listdir("/dawnbench/data/repackaged")
    except PermissionError:
        before = run.repackaged
    run.start()
    print(json.dumps([before, sum(path.stat().st_size for path in run.repackaged.glob("*.tar"))]))
    take(run)

def load(saved):
    return lambda images: [0] * len(images)
"""
    entry = make_entry(code, "defaults: [{loader: pytorch}]\ntask: cifar10\n")
    (entry / "Dockerfile").write_text("ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n")
    done = cli("run", entry, "loader=webdataset", "smoke=true", "runtime=docker", "--json")
    made = done.json["repackaging"]
    assert made["format"] == "tar shards" and made["size_bytes"] > 256 * 32 * 32 * 3
    assert json.loads((done.folder / "logs/training.log").read_text()) == [None, made["size_bytes"]]
    assert cli("verify", done.folder).status == 0
    (done.folder / "result.json").write_text(json.dumps(done.json | {"repackaging": None}))
    hidden = cli("verify", done.folder)
    assert hidden.status == 1 and "repackaging" in hidden.out + hidden.err


def test_imagenet_resnet_trains_from_a_library(cli):
    done = cli(
        "run", "imagenet-resnet", "loader=webdataset", "smoke=true", "runtime=docker", "--json"
    )
    assert done.status == 0, done.err
    assert "webdataset" in done.json["entry"]["packages"] and done.json["training"]["curve"]


@pytest.mark.parametrize(("task", "converted"), [("imagenette", True), ("cifar10", False)])
def test_the_default_loader_needs_no_framework(cli, make_entry, task, converted):
    code = """
from _loaders import default, job

def train(run):
    split = job.Split.read(run.start())
    list(next(default.epochs(job.Job(split, str(run.repackaged or split.folder), 8, 1, 0, 32))))
    with run.checkpoint() as folder:
        (folder / "weights").touch()

def load(saved):
    answer = [0, 1, 2, 3, 4] if saved.config.task == "imagenette" else 0
    return lambda images: [answer] * len(images)
"""
    entry = make_entry(code, f"defaults: [{{loader: default}}]\ntask: {task}\n")
    done = cli("run", entry, "smoke=true", "runtime=docker", "--json")
    assert (done.status, bool(done.json["repackaging"])) == (0, converted), done.err
    assert cli("verify", done.folder).status == 0
