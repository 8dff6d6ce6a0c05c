"""What a run resolves, how often, and what it leaves in memory."""

import gc

from dawnbench.config import entries
from dawnbench.referee.checkpoints import Copier
from dawnbench.run import execution, planning
from dawnbench.tasks import datasets


def execute(entry, tmp_path, *overrides):
    arguments = ["runtime=local", f"output={tmp_path}/results", *overrides]
    return execution.execute(planning.make(entries.find(str(entry)), arguments))


def test_a_set_with_its_audit_obtains_the_data_once(make_entry, tmp_path, monkeypatch):
    obtain, calls = datasets.obtain, []
    monkeypatch.setattr(datasets, "obtain", lambda task: calls.append(task.name) or obtain(task))
    assert execute(make_entry(), tmp_path, "runs=3").run_set.status == "valid"
    assert calls == ["digits"]


def test_what_a_local_run_writes_to_the_data_is_gone_for_the_next(make_entry, tmp_path, empty_home):
    code = """
def train(run):
    (run.start() / "features").mkdir()
    take(run)
"""
    outcome = execute(make_entry(code), tmp_path, "runs=2", "smoke_first=false", "audit=false")
    assert [result.status for result in outcome.results] == ["reached", "reached"]


def test_a_runs_checkpoint_buffer_is_freed_without_the_garbage_collector(make_entry, tmp_path):
    gc.collect()
    gc.disable()
    try:
        assert execute(make_entry(), tmp_path).exit_status == 0
        assert not [each for each in gc.get_objects() if type(each) is Copier]
    finally:
        gc.enable()
