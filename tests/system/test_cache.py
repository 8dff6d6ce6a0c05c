"""Filling a cache that several processes share."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dawnbench.system import UserError, cache, console, files


def test_a_caller_that_had_to_wait_finds_the_work_done(tmp_path, monkeypatch):
    path, waiting, filled = tmp_path / "item", threading.Event(), []
    monkeypatch.setattr(console, "say", lambda _: waiting.set())
    with ThreadPoolExecutor() as pool:
        with cache.locked(path, "prepare it"):
            other = pool.submit(cache.ensure, path, "do", path.exists, lambda: filled.append(1))
            assert waiting.wait(60)
            path.touch()
        other.result()
    assert filled == []


def test_a_ready_item_is_not_locked(tmp_path):
    cache.ensure(tmp_path / "item", "prepare it", lambda: True, pytest.fail)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_is_named_and_the_next_attempt_works(tmp_path):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "item"
    with pytest.raises(UserError, match=r"Cannot prepare it: .*No space.*DAWNBENCH_HOME"):
        cache.ensure(path, "prepare it", path.exists, fail)
    cache.ensure(path, "prepare it", path.exists, path.touch)
    assert path.exists()


def test_a_lock_clears_only_the_drafts_of_its_own_place(tmp_path):
    with (
        files.drafts(tmp_path / "a") as dead,
        files.drafts(tmp_path / "a-b") as live,
        cache.locked(tmp_path / "a", "prepare a"),
    ):
        assert (dead.exists(), live.exists()) == (False, True)
