"""A submitted run's snapshot.zip, the folders that older releases stored, and `check`'s diff."""

import hashlib
import json
import os
import shutil
import stat
import warnings
import zipfile
from pathlib import Path

import pytest

from dawnbench.config import entries
from dawnbench.submissions import snapshots, stored, verify
from dawnbench.system import UserError

# Version 0.4.0 ran and submitted this result. Its files must stay as they are.
(RELEASED,) = (Path(__file__).parent / "released").glob("*/")
FILES = {"entry.py": b"print(1)\n", "sub/caf\xe9.bin": b"\0\r\n\xff"}


def entry(files=FILES, pins=b"numpy==2\n"):
    return entries.Entry("mine", Path(), files, None, stored_pins={"plain.txt": pins})


@pytest.fixture
def archive(tmp_path):
    snapshots.write(entry(), path := tmp_path / "snapshot.zip")
    return path


def test_an_archive_gives_back_its_source_and_pins(archive):
    assert snapshots.read(archive) == (FILES, {"plain.txt": b"numpy==2\n"})


def test_equal_files_give_the_same_bytes_on_any_machine_in_any_order(archive, tmp_path):
    snapshots.write(entry(dict(reversed(FILES.items()))), tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == archive.read_bytes()
    with zipfile.ZipFile(archive) as packed:
        facts = {(m.date_time, m.extra, m.compress_type) for m in packed.infolist()}
    assert facts == {((1980, 1, 1, 0, 0, 0), b"", zipfile.ZIP_STORED)}
    assert hashlib.sha256(archive.read_bytes()).hexdigest()[:16] == "370841009e515764"


def test_a_file_name_that_is_not_utf8_is_named(tmp_path):
    with pytest.raises(UserError, match=r"caf.*Rename"):
        snapshots.write(entry({os.fsdecode(b"caf\xe9"): b""}), tmp_path / "snapshot.zip")


@pytest.mark.parametrize(
    "name",
    ["../x", "/source/x", "source/../../x", "source//x", "source/.hidden", "model.pt", "pins/"],
)
def test_a_member_outside_source_and_pins_is_refused(archive, name):
    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr(name, b"")
    with pytest.raises(UserError, match="is not a file of a snapshot"):
        snapshots.read(archive)


@pytest.mark.parametrize(("name", "kind"), [("link", stat.S_IFLNK), ("entry.py", stat.S_IFREG)])
def test_a_link_or_a_second_file_of_one_name_is_refused(archive, name, kind):
    (member := zipfile.ZipInfo(f"source/{name}")).external_attr = (kind | 0o644) << 16
    with warnings.catch_warnings(), zipfile.ZipFile(archive, "a") as packed:
        warnings.simplefilter("ignore")
        packed.writestr(member, b"../secret")
    with pytest.raises(UserError, match=f"'source/{name}' is not a file of a snapshot"):
        snapshots.read(archive)


def test_a_compressed_member_is_not_expanded(archive):
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("source/zeros", bytes(2**20))
    with pytest.raises(UserError, match="expands beyond"):
        snapshots.read(archive)


def test_an_archive_that_is_a_link_or_too_large_is_not_opened(archive, tmp_path):
    (link := tmp_path / "link.zip").symlink_to(archive)
    with pytest.raises(UserError, match="not a plain file"):
        snapshots.read(link)
    os.truncate(archive, 65 * 2**20)
    with pytest.raises(UserError, match="at most 64 MiB"):
        snapshots.read(archive)


def test_every_cut_is_an_error_and_no_flipped_byte_changes_a_file(archive):
    whole = archive.read_bytes()
    for place in range(len(whole)):
        archive.write_bytes(whole[:place])
        with pytest.raises(UserError, match=r"snapshot\.zip is damaged"):
            snapshots.read(archive)
        for mask in (0x01, 0x80, 0xFF):
            archive.write_bytes(whole[:place] + bytes([whole[place] ^ mask]) + whole[place + 1 :])
            try:
                source, _ = snapshots.read(archive)
            except UserError as error:
                assert "snapshot.zip is damaged" in str(error)
            else:
                assert source.items() <= FILES.items()


def test_the_diff_is_unified_and_covers_pins_but_not_line_ends():
    old = entry({"a.py": b"x = 1\n", "b.py": b"same\r\n", "_common/gone.py": b"y = 1\n"})
    new = entry({"a.py": b"x = 2\n", "b.py": b"same\n"}, pins=b"numpy==3\n")
    assert [line for line in snapshots.diff(old, new).splitlines() if line[0] not in "@ "] == [
        "--- stored/pins/plain.txt",
        "+++ live/pins/plain.txt",
        "-numpy==2",
        "+numpy==3",
        "--- stored/source/a.py",
        "+++ live/source/a.py",
        "-x = 1",
        "+x = 2",
        "Only in the snapshot: source/_common/gone.py",
    ]


def test_the_diff_is_bounded_and_cannot_steer_a_terminal():
    files = {
        "a\n.bin": b"\0",
        "b.txt": b"line\n" * 10**5,
        "c.py": "\x1b[2J\r\u202e\n".encode() + (b"x" * 10**4 + b"\n") * 500,
    }
    lines = snapshots.diff(entry(files), entry({})).split("\n")
    assert len(lines) == 201 and lines[-1] == "The diff is cut after 200 lines."
    assert all(line.isprintable() and len(line) < 210 for line in lines)
    assert "binary or too long" in lines[0] and "binary or too long" in lines[1]
    assert r"-\x1b[2J\r\u202e" in lines


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "runs" / RELEASED.name)


@pytest.fixture
def live(tmp_path):
    """The entry that made the released result, with `_common` beside it."""
    folder = shutil.copytree(RELEASED / "source", tmp_path / "old")
    shutil.move(folder / "_common", tmp_path)
    (folder / "README.md").touch()
    return folder


def test_a_released_result_verifies_reproduces_and_compares(cli, released):
    assert cli("verify", released, "--json").json[0]["problems"] == []
    done = cli("reproduce", released, "runtime=local", "--json")
    assert (done.status, "source" in done.json["differences"]) == (0, False)
    compared = cli("compare", released, done.json["path"], "--json").json
    assert compared["a"]["inference quality"] == compared["b"]["inference quality"] > 0.97


def test_a_released_result_passes_check_in_its_old_form(cli, released, live):
    shutil.move(released.parent, live / "results")
    done = cli("check", live, "runtime=local", "--json")
    assert (done.status, done.json["problems"]) == (0, [])
    assert done.json["diffs"] == {RELEASED.name: "Only in the snapshot: source/_common/unused.py"}


def test_a_released_result_is_submitted_as_an_archive_that_check_diffs(cli, released, live):
    (submitted,) = map(Path, cli("submit", released, "--entry", live, "--json").json)
    assert [path.name for path in submitted.iterdir() if path.is_dir()] == []
    assert stored.read(submitted).runs[0].entry().files == entries.read_tree(released / "source")
    (live / "config.yaml").write_text("task: digits\nwidth: 2\n")
    done = cli("check", live, "runtime=local")
    assert done.status == 0 and "\n task: digits\n+width: 2\n" in done.out

    shutil.copytree(released / "source", submitted / "source")
    (submitted / "snapshot.zip").write_bytes(b"PK")
    damaged, stray = cli("check", live, "runtime=local", "--json").json["problems"]
    assert "snapshot.zip is damaged" in damaged["problem"]
    assert (Path(stray["file"]).name, stray["problem"]) == ("source", "it is not for publishing")


def test_a_file_added_to_the_archive_fails_verify(released):
    snapshots.write(stored.read(released).runs[0].entry(), released / "snapshot.zip")
    with zipfile.ZipFile(released / "snapshot.zip", "a") as packed:
        packed.writestr("pins/weights.bin", b"0")
    (problem,) = verify.verify(released)[0].problems
    assert problem.startswith("entry.pins_hash")


@pytest.mark.parametrize("rules", [1, 2])
def test_yaml_that_is_refused_today_is_unchecked_only_if_it_cannot_rank(cli, released, rules):
    (released / "source" / "config.yaml").write_text("task: digits\ntask: digits\n")
    result = json.loads((released / "result.json").read_text()) | {"rules": rules}
    result["entry"]["source_hash"] = entries.hash_files(entries.read_tree(released / "source"))
    (released / "result.json").write_text(json.dumps(result))
    (verdict,) = verify.verify(released)
    if rules == 1:
        assert verdict.problems == []
        assert verdict.unchecked[0].startswith("the config")
    assert "'task' comes twice" in " ".join(verdict.unchecked if rules == 1 else verdict.problems)
    done = cli("reproduce", released, "runtime=local")
    assert done.status == 2 and "'task' comes twice" in done.err


def test_forged_overrides_are_a_problem_even_if_the_result_cannot_rank(released):
    result = json.loads((released / "result.json").read_text())
    result["entry"]["overrides"] = ["runtime=local"]
    (released / "result.json").write_text(json.dumps(result))
    (problem,) = verify.verify(released)[0].problems
    assert "'runtime=local'" in problem
