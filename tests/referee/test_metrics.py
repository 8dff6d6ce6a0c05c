"""A task whose metric is a loss, and whose predictions are arrays that the host reduces."""

import json
import math
import re

import numpy as np
import pytest

from dawnbench.system import paths

TASK = """
import numpy as np
from dawnbench.tasks.digits import Digits

class Likelihood(Digits):
    def reduce(self, logits, truths):
        if logits.shape[1:] != (10,) or not np.isfinite(logits).all():
            raise ValueError("is not ten finite logits for each item")
        logits = logits.astype(float) - logits.max(axis=1, keepdims=True)
        totals = np.logaddexp.reduce(logits, axis=1)
        return (totals - logits[np.arange(len(truths)), truths]).tolist()

    def check(self, loss):
        return float(loss)

    def score(self, losses, truths):
        return {"loss": np.mean(losses)}
"""
RULES = """
implementation: likelihood.Likelihood
metric: loss
direction: lower
unit: nats
target: 1.2
time_limit: 60
batch_size: 100
fingerprint: null
"""
# Checkpoint n gives its nearest neighbour's class a logit of n, and every other class 0.
ENTRY = """
def train(run):
    data = run.start()
    for logit in range(4):
        with run.checkpoint(epoch=logit) as folder:
            save(data, folder)
            np.save(folder / "logit.npy", logit)

def load(saved):
    predict, logit = nearest(saved.folder), np.load(saved.folder / "logit.npy")
    return lambda images: logit * np.eye(WIDTH, dtype=np.float32)[predict(images)]
"""


@pytest.fixture(autouse=True)
def likelihood(tmp_path, monkeypatch):
    (tmp_path / "likelihood.py").write_text(TASK)
    (tmp_path / "likelihood.yaml").write_text(RULES)
    monkeypatch.setenv("DAWNBENCH_TASKS", str(tmp_path))


def test_a_loss_counts_at_the_first_checkpoint_below_its_target(run_entry, runtime, cli):
    done = run_entry(f"WIDTH = 10{ENTRY}", runtime, config="task: likelihood")
    assert done.status == 0, done.err
    assert "to loss <= 1.2 nats" in done.err
    training = done.json["training"]
    # Were the neighbour always right, the loss would be log(9 + e^n) - n. It errs on about 2%.
    expected = [math.log(9 + math.exp(n)) - 0.98 * n for n in range(4)]
    assert [p["quality"] for p in training["curve"]] == pytest.approx(expected, abs=0.03)
    assert [made["index"] for made in done.json["audit"]["confirmations"]] == [2]
    assert done.json["inference"]["meets_target"]
    stored = json.loads((done.folder / "predictions.json").read_text())
    assert {type(loss) for loss in stored.values()} == {float}
    assert cli("verify", done.folder).status == 0


def test_a_loss_that_stays_above_its_target_is_a_miss(run_entry):
    done = run_entry(f"WIDTH = 10{ENTRY}", "runtime=local", "target=0.1", config="task: likelihood")
    assert (done.status, done.json["status"]) == (1, "missed")
    assert "best loss 0.4" in done.err


def test_an_array_of_the_wrong_shape_is_the_entrys_fault(run_entry):
    done = run_entry(f"WIDTH = 11{ENTRY}", "runtime=local", config="task: likelihood")
    assert done.status == 1
    assert (
        "an array of (100, 11), which is not ten finite logits for each item" in done.json["error"]
    )


def test_the_pages_example_gives_equal_huge_logits_the_loss_of_a_guess():
    page, scope = (paths.PROJECT / "docs" / "tasks.md").read_text(), {"np": np}
    exec(re.search(r"```python\n(def reduce.*?)```", page, re.S)[1], scope)
    assert scope["reduce"](None, np.full((1, 10), 1e20), [3]) == [pytest.approx(math.log(10))]
