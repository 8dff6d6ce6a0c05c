"""`{path: FILE}`: a file of the user's as an asset."""

import hashlib

import pytest

PRINTS = """
def train(run):
    print("it holds", run.assets["notes"].read_text())
    take(run)
"""


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "private, folder").mkdir()
    (path := tmp_path / "private, folder" / "notes.txt").write_text("hello")
    return path


@pytest.mark.parametrize(
    "form", ["+entry.assets.notes={{path: '{}'}}", "+entry.assets.notes.path={}"]
)
def test_the_file_is_given_and_recorded_by_its_hash_alone(run_entry, cli, notes, runtime, form):
    done = run_entry(PRINTS, runtime, form.format(notes))
    assert "it holds hello" in done.err
    (asset,) = done.json["entry"]["assets"]
    assert (asset["name"], asset["sha256"]) == ("notes.txt", hashlib.sha256(b"hello").hexdigest())
    assert "private" not in done.out
    assert "the asset notes.txt is not a published file" in done.json["unranked_because"][-1]
    assert cli("verify", done.folder).status == 0
    assert "only you can name" in cli("reproduce", done.folder, runtime).err
    assert cli("reproduce", done.folder, runtime, form.format(notes)).status == 0


@pytest.mark.parametrize(
    "config",
    [
        "assets: {{notes: {{path: '{}'}}}}",
        "smoke: {{assets: {{notes: {{path: '{}'}}}}}}",
        "by_device: {{cpu: [\"+entry.assets.notes.path='{}'\"]}}",
    ],
)
def test_an_entry_cannot_ask_for_a_file_of_the_users(cli, make_entry, notes, config):
    entry = make_entry(PRINTS, f"task: digits\n{config.format(notes)}")
    done = cli("run", entry, "runtime=local")
    assert done.status == 2
    assert "only you can name" in done.err


def test_a_sweep_runs_again_when_the_file_has_changed(cli, make_entry, notes):
    notes = notes.rename(notes.parents[1] / notes.name)
    command = [
        "run",
        "-m",
        make_entry(PRINTS),
        "runtime=local",
        "+entry.assets.notes.path=notes.txt",
    ]
    assert "it holds hello" in cli(*command).err
    assert "Runs to make: 0" in cli(*command).err
    notes.write_text("goodbye")
    assert "it holds goodbye" in cli(*command).err
