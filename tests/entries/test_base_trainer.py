"""The bookkeeping that both trainers share, with a trainer that has no model."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest
from _common.base_trainer import BaseTrainer

from dawnbench.entry import Config


class Counter(BaseTrainer):
    def _mean(self, losses):
        return fmean(losses)

    def _save(self, folder):
        (folder / "samples").write_text(str(self.samples))

    def _resume(self, folder):
        return int((folder / "samples").read_text())


@pytest.fixture
def make_run(tmp_path):
    def make_run(batch_size=10, **changes):
        @contextmanager
        def checkpoint(epoch):
            (folder := tmp_path / f"{epoch:g}").mkdir()
            yield folder

        config = {
            "batch_size": batch_size,
            "epochs": 2,
            "optimizer": {"lr": 0.5},
            "schedule": {"shape": "stages", "lengths": [1, 1], "factors": [1, 0.5]},
            "checkpoints": {"first": 1, "every": 1},
        }
        logs = []
        usual = {"rank": 0, "world_size": 1, "device_count": 1, "resume_from": None}
        return SimpleNamespace(
            config=Config(config),
            logs=logs,
            log=lambda **values: logs.append(values),
            elapsed=lambda: 0,
            checkpoint=checkpoint,
            **usual | changes,
        )

    return make_run


def fit(run, examples=45):
    trainer = Counter(run)
    for step in (steps := trainer.plan(examples)):
        trainer.finish_step(step)
    return steps


def test_each_checkpoint_logs_the_mean_loss_since_the_last_log(make_run):
    fit(run := make_run())
    assert run.logs == [
        {"epoch": 1, "loss": 1.5, "lr": 0.5, "samples": 40},
        {"epoch": 2, "loss": 5.5, "lr": 0.25, "samples": 80},
    ]


def test_a_run_resumed_with_another_batch_size_goes_on_from_the_same_sample(make_run, tmp_path):
    (tmp_path / "samples").write_text("40")
    assert fit(make_run(batch_size=20, resume_from=tmp_path)) == range(2, 4)


def test_every_rank_enters_a_checkpoint_but_only_the_first_writes(make_run, tmp_path):
    fit(make_run(rank=1, world_size=2))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["1", "2"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_size": 46}, "lower it to 45"),
        ({"world_size": 11}, "over 11 devices"),
        ({"device_count": 11}, "over 11 devices"),
    ],
)
def test_a_batch_size_that_cannot_work_is_refused(make_run, changes, message):
    with pytest.raises(ValueError, match=message):
        fit(make_run(**changes))


@pytest.mark.parametrize(
    ("batch_size", "ranks", "limit", "rows", "sizes"),
    [
        (512, 1, 256, 512, [256, 256]),
        (512, 2, 256, 256, [256]),
        (512, 1, 0, 512, [512]),
        (10, 1, 4, 10, [3, 3, 4]),
        (15, 2, 7, 7, [3, 4]),  # The other rank has 8 rows, and both must make two passes.
        (3, 2, 1, 1, [1]),
    ],
)
def test_micro_batches_cover_a_devices_rows_once(make_run, batch_size, ranks, limit, rows, sizes):
    trainer = Counter(make_run(batch_size, world_size=ranks), limit)
    batches = [range(rows)[part] for part in trainer.micro_batches(rows)]
    assert [len(batch) for batch in batches] == sizes
    assert [row for batch in batches for row in batch] == list(range(rows))


@pytest.mark.parametrize("limit", [-1, 0.5, "all"])
def test_a_micro_batch_size_that_is_no_count_is_refused(make_run, limit):
    with pytest.raises(ValueError, match="use a count"):
        Counter(make_run(), limit)


@pytest.mark.frameworks
@pytest.mark.parametrize(("own", "other"), [("torch", "keras"), ("keras", "torch")])
def test_a_trainer_imports_no_module_of_the_other_framework(own, other):
    code = f"import sys, _common.{own}_trainer; print(*sys.modules)"
    entries = Path(__file__).parents[2] / "entries"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=entries, text=True).split()
    assert "_common.base_trainer" in modules
    assert not [name for name in modules if name == other or name.startswith(f"_common.{other}")]
