import os
import shutil
from types import SimpleNamespace

import pytest

from dawnbench.referee.checkpoints import Copier
from dawnbench.system import EntryError, UserError
from dawnbench.tasks.base import CheckpointCaps

CONTENT = bytes(range(256)) * 10_000


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source" / "inner").mkdir(parents=True)
    (tmp_path / "source" / "inner" / "weights").write_bytes(CONTENT)
    return tmp_path / "source"


@pytest.mark.parametrize("repeats", [1, 14])
def test_a_copy_is_whole_and_fixed_at_its_stamp_whatever_its_size(source, tmp_path, repeats):
    (source / "more").write_bytes(CONTENT[::-1] * repeats)
    with Copier(CheckpointCaps()).taking(source, tmp_path / "copy"):
        for name in ("more", "inner/weights"):
            (source / name).write_bytes(b"too late")
    assert (tmp_path / "copy" / "inner" / "weights").read_bytes() == CONTENT
    assert (tmp_path / "copy" / "more").read_bytes() == CONTENT[::-1] * repeats


@pytest.mark.parametrize(
    "plant", [lambda path: path.symlink_to(__file__), lambda path: path.symlink_to("."), os.mkfifo]
)
def test_anything_but_files_and_folders_is_refused_and_nothing_kept(source, tmp_path, plant):
    plant(source / "inner" / "planted")
    with pytest.raises(EntryError, match="planted"):
        Copier(CheckpointCaps()).copy(source, tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize("caps", [{"gib": 0.001}, {"total_gib": 0.004}, {"files": 2}, {"count": 1}])
def test_each_cap_holds(source, tmp_path, caps):
    copier = Copier(CheckpointCaps(**caps))
    with pytest.raises(EntryError):
        copier.copy(source, tmp_path / "first")
        copier.copy(source, tmp_path / "second")


def test_the_disk_is_checked_first(source, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="no room"):
        Copier(CheckpointCaps()).copy(source, tmp_path / "copy")
