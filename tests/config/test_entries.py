import pytest

from dawnbench.config import entries
from dawnbench.system.errors import UserError


def source_hash(folder):
    return entries.find(str(folder)).source_hash


def test_the_hash_leaves_out_readme_results_and_line_ends(make_entry):
    folder = make_entry()
    before = source_hash(folder)
    (folder / "README.md").write_text("new words")
    (folder / "results").mkdir()
    (folder / "results" / "notes.txt").write_text("a run")
    (folder / ".DS_Store").write_text("")
    (folder / "entry.py").write_bytes((folder / "entry.py").read_bytes().replace(b"\n", b"\r\n"))
    assert source_hash(folder) == before
    (folder / "config.yaml").write_text("task: digits\nepochs: 2\n")
    assert source_hash(folder) != before


def test_common_code_is_hashed_with_the_entries_that_import_it(make_entry, tmp_path):
    (tmp_path / "_common").mkdir()
    user, other = make_entry("from _common import text", name="user"), make_entry(name="other")
    before = source_hash(user), source_hash(other)
    (tmp_path / "_common" / "text.py").write_text("changed = True")
    assert source_hash(user) != before[0]
    assert source_hash(other) == before[1]


def test_a_link_in_an_entry_is_not_followed(make_entry, tmp_path):
    (tmp_path / "private").write_text("key")
    ((folder := make_entry()) / "notes.txt").symlink_to(tmp_path / "private")
    with pytest.raises(UserError, match=r"notes\.txt is a link"):
        source_hash(folder)


def test_a_mistyped_entry_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'digits-mlp'"):
        entries.find("digit-mlp")
