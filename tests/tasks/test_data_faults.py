"""Preparing data when the process is killed, the disk is full, or another is doing the same."""

import errno
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from dawnbench import tasks
from dawnbench.system import UserError, files
from dawnbench.tasks import datasets
from dawnbench.tasks.supply import supply

pytestmark = pytest.mark.usefixtures("empty_home")
GLOVE = "glove.6B.50d.txt"
# The real command, killed just as it would move a finished draft into place.
KILLED = """
import os, pathlib, signal
from dawnbench.cli.app import main

def or_die(move):
    def moved(path, target):
        if path.parent.name.startswith(".draft-"):
            os.kill(os.getpid(), signal.SIGKILL)
        return move(path, target)
    return moved

pathlib.Path.rename, pathlib.Path.replace = map(or_die, (pathlib.Path.rename, pathlib.Path.replace))
main()
"""


@contextmanager
def room_for(size):
    """A write beyond this size fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with mock.patch("sys.dont_write_bytecode", True):  # Python would keep a cut-off .pyc
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write_glove(folder, word):
    folder.mkdir(exist_ok=True)
    (folder / GLOVE).write_text(f"{word}{' 0.5' * 50}\n" * 20)
    return folder


@pytest.fixture(params=["data", "asset"])
def copies(request, write_squad, tmp_path):
    """The report on a copy that is in the cache, and the folder of another that is not."""
    first = supply("squad", write_glove(write_squad(), "the"), None, official=False)
    if request.param == "data":
        return first, write_squad(passages=9, folder="second")
    return first, write_glove(tmp_path / "second", "a")


def test_a_kill_leaves_the_copy_in_use_and_its_draft_is_cleared(copies, empty_home):
    first, second = copies
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", KILLED, "data", "squad", "--from", second])
        assert done.returncode == -signal.SIGKILL
        assert len(list(empty_home.rglob(".draft-*"))) == 1
    assert supply("squad", None, None, official=False) == first
    assert supply("squad", second, None, official=False) != first
    assert not list(empty_home.rglob(".draft-*"))


def test_a_full_disk_is_named_and_leaves_the_copy_in_use(copies, empty_home):
    first, second = copies
    with pytest.raises(UserError, match=r"Cannot prepare.*DAWNBENCH_HOME"), room_for(1000):
        supply("squad", second, None, official=False)
    assert not list(empty_home.rglob(".draft-*"))
    assert supply("squad", None, None, official=False) == first
    assert supply("squad", second, None, official=False) != first


def test_a_disk_that_fills_under_an_array_is_named():
    with pytest.raises(UserError, match=r"Cannot prepare digits.*Free some"), room_for(50_000):
        datasets.obtain(tasks.find("digits"))
    assert datasets.obtain(tasks.find("digits")).official


def test_a_file_that_cannot_be_replaced_is_named_and_stays(tmp_path):
    files.write_text(path := tmp_path / "result.json", "old")
    with pytest.raises(OSError, match=r"result\.json") as caught, room_for(10):
        files.write_text(path, "new" * 9)
    assert caught.value.errno == errno.EFBIG
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.json", "old")]


def test_two_commands_at_once_fill_an_empty_cache_once(cli, write_squad, empty_home):
    given = write_glove(write_squad(passages=500), "the")
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: cli("data", "squad", "--from", given, "--json"), range(2))
    assert one.json == other.json
    assert (one.err + other.err).count("Preparing the data") == 1
    assert not list(empty_home.rglob(".draft-*"))
