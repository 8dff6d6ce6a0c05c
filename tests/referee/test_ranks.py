"""Several ranks under torchrun, on the CPU, and the PyTorch entries across ranks and resuming."""

import json
import shutil
import sys

import pytest

from dawnbench.system import paths

LOCAL = ("runtime=local", f"runtime.python={sys.executable}")
TWO = ("device=cpu", "gpus=2")


@pytest.fixture
def run_ranks(cli, make_entry):
    def run(code, *runtime):
        entry = make_entry(code)
        (entry / "Dockerfile").write_text("ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n")
        return cli("run", entry, *runtime, *TWO, "smoke_first=false", "--json")

    return run


@pytest.mark.container
def test_the_clock_and_a_checkpoint_wait_for_every_rank(run_ranks):
    code = """
def train(run):
    import torch
    torch.distributed.init_process_group("gloo")
    if run.rank == 1:
        time.sleep(1)
        run.log(early=os.path.exists("/dawnbench/data/train/images.npy"))
    data = run.start()
    total = torch.tensor(run.rank + run.world_size)
    torch.distributed.all_reduce(total)
    with run.checkpoint(epoch=total) as folder:
        (folder / f"rank-{run.rank}").touch()
        if run.rank == 1:
            time.sleep(1)
            save(data, folder)
"""
    done = run_ranks(code, "runtime=docker")
    assert (done.status, done.json["ranked"], done.json["system"]["ranks"]) == (0, True, 2)
    (point,) = done.json["training"]["curve"]
    assert point["epoch"] == 5
    assert point["seconds"] >= 1
    kept = sorted(path.name for path in (done.folder / "checkpoints" / "001").iterdir())
    assert kept == ["rank-0", "rank-1", "seen.npz"]
    logged = json.loads((done.folder / "logs" / "log.jsonl").read_text())
    assert logged == {"early": 0, "rank": 1, "seconds": None}


@pytest.mark.frameworks
@pytest.mark.parametrize(("fault", "cause"), [("1 / 0", "ZeroDivision"), ("return", "one rank")])
def test_a_fault_in_one_rank_ends_them_all(run_ranks, fault, cause):
    code = f"def train(run):\n    take(run)\n    if run.rank: {fault}\n    take(run, 2)"
    result = run_ranks(code, *LOCAL).json
    assert cause in result["error"]
    assert result["training"]["curve"][0]["quality"] >= 0.97


@pytest.fixture
def weights_of(cli):
    """Run an entry on made-up data; give the run, and the weights of its last checkpoint."""
    import torch

    def run(entry, *overrides):
        fixed = ("smoke=true", "seed=1", "entry.mixed_precision=false")
        done = cli("run", entry, *LOCAL, *fixed, *overrides, "--json")
        last = max((done.folder / "checkpoints").iterdir())
        weights = torch.load(last / "weights.pt")
        return done, torch.cat([weight.flatten().double() for weight in weights.values()])

    return run


@pytest.fixture
def edited(tmp_path):
    """A copy of a reference entry, with code added to its entry.py."""

    def copy(name, code):
        folder = shutil.copytree(
            paths.ENTRIES / name, tmp_path / name, ignore=lambda *_: ["results"]
        )
        (folder / "entry.py").write_text((folder / "entry.py").read_text() + code)
        return folder

    return copy


# Batch norm and dropout see a rank's own part, so they are switched off. A batch of 15 splits
# unevenly. Adam's epsilon keeps it from blowing rounding errors in tiny gradients up.
ALIKE = {
    "cifar10-resnet": [
        "entry.depth=20",
        "entry.stochastic_depth=true",
        "optimizer=nesterov",
        "entry.optimizer.lr=0.01",
    ],
    "squad-bidaf": ["entry.model.dropout=0", "+entry.optimizer.eps=1e-3", "entry.epochs=0.4"],
}
NO_BATCH_NORM = """
torch.nn.BatchNorm2d.forward = lambda self, x: x * self.weight.mean() / 2 + self.bias.mean()
"""


@pytest.mark.frameworks
@pytest.mark.parametrize("name", ALIKE)
def test_two_ranks_give_the_weights_of_one(weights_of, edited, name):
    entry, overrides = edited(name, NO_BATCH_NORM), [*ALIKE[name], "entry.batch_size=15"]
    _, untrained = weights_of(entry, *overrides, "entry.optimizer.lr=0")
    (_, one), (done, two) = weights_of(entry, *overrides), weights_of(entry, *overrides, *TWO)
    assert done.json["system"]["ranks"] == 2
    assert (one - two).norm() < 1e-3 * (one - untrained).norm()


DIES = """
import os
update = Trainer.update

def update_or_die(self, loss):
    if self.run.config.get("dies") and self.step > min(self.due):
        os.kill(os.getpid(), 9)
    update(self, loss)

Trainer.update = update_or_die
"""


@pytest.mark.frameworks
@pytest.mark.parametrize("name", ALIKE)
def test_a_killed_and_resumed_entry_ends_where_an_unbroken_one_does(weights_of, edited, name):
    entry = edited(name, DIES)
    small = ALIKE[name] if name == "cifar10-resnet" else []
    _, unbroken = weights_of(entry, *small)
    killed, halfway = weights_of(entry, *small, "+entry.dies=true")
    _, resumed = weights_of(entry, f"resume={killed.folder}", "+entry.dies=false")
    assert killed.json["status"] == "failed"
    assert not halfway.equal(unbroken)
    assert resumed.equal(unbroken)
