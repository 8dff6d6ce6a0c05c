import json
import os
import socket
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(autouse=True)
def own_machine(request, home, monkeypatch):
    """No test touches the user's cache, a GPU or (unless it is marked so) Docker."""
    monkeypatch.setenv("DAWNBENCH_HOME", str(home))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    if not request.node.get_closest_marker("container"):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{home}/no-engine")


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("DAWNBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def offline(monkeypatch):
    """Every request goes to a proxy on a loopback port where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        yield


@pytest.fixture(scope="session")
def shared_data(tmp_path_factory):
    """Real data sets in their publishers' layouts, where a copy lies beside the checkout."""
    unpack = PROJECT.parent / "shared" / "data" / "unpack.py"
    if not unpack.exists():
        pytest.skip("the real data sets are not beside this checkout")
    folder = tmp_path_factory.mktemp("data")
    subprocess.run([sys.executable, unpack, folder], check=True)
    return folder


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.container)])
def runtime(request):
    return f"runtime={request.param}"


@dataclass
class Finished:
    status: int
    out: str
    err: str
    cwd: Path

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def folder(self):
        """The folder of the run that was printed."""
        (folder,) = self.cwd.glob(f"results/*/{self.json['run_id']}")
        return folder


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder."""

    def call(*arguments, stdin=None):
        command = [sys.executable, "-m", "dawnbench", *map(os.fspath, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=1200
        )
        return Finished(done.returncode, done.stdout, done.stderr, tmp_path)

    return call


# The nearest training image's label: it meets the digits' target, with no seed to depend on.
NEAREST_NEIGHBOUR = """
import json, os, sys, time
from pathlib import Path
import numpy as np

def save(data, folder):
    np.savez(folder / "seen.npz", x=np.load(data / "images.npy"), y=np.load(data / "labels.npy"))

def save_useless(folder):
    np.savez(folder / "seen.npz", x=np.zeros((1, 8, 8, 1), np.uint8), y=np.zeros(1, int))

def nearest(folder):
    seen = np.load(folder / "seen.npz")
    x, y = seen["x"].reshape(-1, 64).astype(int), seen["y"]
    norms = (x * x).sum(1)
    return lambda images: y[(norms - 2 * images.reshape(-1, 64).astype(int) @ x.T).argmin(1)]

def take(run, epoch=1):
    data = run.start()
    with run.checkpoint(epoch=epoch) as folder:
        save(data, folder)

def train(run):
    take(run)

def load(saved):
    return nearest(saved.folder)
"""


@pytest.fixture
def make_entry(tmp_path):
    """An entry that works, with `code` appended to replace its `train` or `load`."""

    def make(code="", config="task: digits\n", name="scripted", base=NEAREST_NEIGHBOUR):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "entry.py").write_text(base + textwrap.dedent(code))
        (folder / "config.yaml").write_text(textwrap.dedent(config))
        (folder / "Dockerfile").write_text("ARG BASE=dawnbench-plain\nFROM ${BASE}\n")
        (folder / "requirements.txt").write_text("")
        (folder / "README.md").write_text(f"# {name}\n")
        return folder

    return make


@pytest.fixture
def run_entry(cli, make_entry):
    def run(code, *overrides, **options):
        return cli("run", make_entry(code, **options), "smoke_first=false", *overrides, "--json")

    return run


@pytest.fixture
def write_squad(tmp_path):
    """Both files of a small SQuAD, in which each answer is its question's last word."""

    def write(passages=2, folder="squad"):
        colours = ["red", "green", "blue", "café"]
        paragraphs = [
            {
                "context": f"Passage {number} is {' '.join(colours)}",
                "qas": [
                    {"id": f"{number}-{c}", "question": f"Say {c}", "answers": [{"text": c}]}
                    for c in colours
                ],
            }
            for number in range(passages)
        ]
        (tmp_path / folder).mkdir()
        text = json.dumps({"data": [{"paragraphs": paragraphs}]}, ensure_ascii=False, indent=1)
        for name in ("train-v1.1.json", "dev-v1.1.json"):
            (tmp_path / folder / name).write_text(text, encoding="utf-8")
        return tmp_path / folder

    return write
