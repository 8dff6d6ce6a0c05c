"""Wrong paths, task modules and streams end in a message and the documented exit status."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from dawnbench.system import paths

SMOKE = "run digits-mlp smoke=true runtime=local"
PATH_TAKERS = [
    "dawnbench run digits-mlp output={}",
    "dawnbench run -m digits-mlp --plan checkpoint={}",
    "dawnbench run digits-mlp runtime.python={}",
    "dawnbench run {}",
    "dawnbench study {}",
    "dawnbench verify {}",
    "dawnbench compare . {}",
    "dawnbench leaderboard . {}",
    "dawnbench leaderboard . --site {}",
    "dawnbench export . --format csv --to {}",
    "dawnbench data digits --from {}",
    "dawnbench score digits {}",
    "DAWNBENCH_HOME={} dawnbench data digits",
    "DAWNBENCH_TASKS={} dawnbench list",
]


@pytest.fixture
def shell(tmp_path):
    """Run a line of bash in an empty folder. A pipeline's status is that of `dawnbench`."""

    def call(line):
        define = f'dawnbench() {{ {shlex.quote(sys.executable)} -m dawnbench "$@"; }}'
        command = ["bash", "-o", "pipefail", "-c", f"{define}; {line}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return call


def refusal(done):
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("line", PATH_TAKERS)
def test_a_tilde_before_no_users_name_is_refused(shell, line):
    said = refusal(shell(line.format("'~results'")))
    assert "there is no user 'results'. Write ~/results or ./~results" in said


@pytest.mark.parametrize("line", PATH_TAKERS)
def test_a_link_to_itself_is_refused(shell, tmp_path, line):
    (tmp_path / "loop").symlink_to("loop")
    assert "loop is a link that leads back to itself" in refusal(shell(line.format("loop")))


@pytest.mark.parametrize(
    "line",
    [
        "new '~nouser/mine'",
        "loaders --plan 'loader=~nouser/mine.yaml'",
        "loaders loader=default runtime=local 'data=~nouser/photos'",
        "study mine.yaml --plan",
    ],
)
def test_a_path_under_no_users_home_is_refused(shell, tmp_path, line):
    (tmp_path / "mine.yaml").write_text("entry: ~nouser/mine\n")
    assert "there is no user 'nouser'" in refusal(shell(f"dawnbench {line}"))


def test_a_link_to_itself_part_way_along_a_path_is_refused(shell, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "loop" in refusal(shell("DAWNBENCH_HOME=loop/cache dawnbench data digits"))


@pytest.mark.parametrize(("typed", "made"), [("~/out", "home/out"), ("./~out", "~out")])
def test_both_fixes_for_a_tilde_work(shell, tmp_path, monkeypatch, typed, made):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    done = shell(f"dawnbench {SMOKE} 'output={typed}' && dawnbench verify '{typed}'")
    assert done.returncode == 0, done.stderr
    assert len(list((tmp_path / made).glob("digits-mlp/*/result.json"))) == 1


@pytest.mark.parametrize("named_as", ["implementation", "hook"])
@pytest.mark.parametrize(
    ("code", "cause"),
    [("def (", "SyntaxError"), ("1 / 0", "ZeroDivisionError"), ("exit(0)", "SystemExit")],
)
def test_a_task_module_that_fails_is_named_with_its_line(shell, tmp_path, named_as, code, cause):
    folder = shutil.copytree(paths.PROJECT / "docs" / "tasks", tmp_path / "tasks")
    (folder / "broken.py").write_text(f"\n{code}\n")
    rules = (folder / "discs.yaml").read_text()
    (folder / "discs.yaml").write_text(
        f"{rules}audit: {{alter: broken.alter}}"
        if named_as == "hook"
        else rules.replace("discs.Discs", "broken.Discs")
    )
    said = refusal(shell("DAWNBENCH_TASKS=tasks dawnbench data discs"))
    assert cause in said
    assert "broken.py, line 2" in said


def test_a_deleted_working_directory_is_named_before_any_work(shell, tmp_path):
    done = shell(f"mkdir gone; cd gone; rmdir ../gone; dawnbench {SMOKE} 'output={tmp_path}/out'")
    assert "The current folder has been deleted" in refusal(done)
    assert not (tmp_path / "out").exists()


# Descriptor 3 is a pipe whose reader has already left, as after `| head -0`.
CLOSED_PIPE = "exec 3> >(:); wait $!; "
REDIRECTIONS = [">&3", ">&3 2>&3", ">&-", "2>&-", "<&- >&- 2>&-"]


@pytest.mark.parametrize("redirection", REDIRECTIONS)
@pytest.mark.parametrize(("command", "status"), [("--help", 0), ("nosuch", 2), ("verify no", 2)])
def test_a_closed_stream_changes_no_exit_status(shell, redirection, command, status):
    done = shell(f"{CLOSED_PIPE} dawnbench {command} {redirection}")
    assert done.returncode == status
    assert "Traceback" not in done.stderr and "Broken pipe" not in done.stderr


@pytest.mark.parametrize("redirection", [">&3 2>&3", "<&- >&- 2>&-"])
def test_a_run_that_nobody_reads_still_writes_its_result(shell, tmp_path, redirection):
    assert shell(f"{CLOSED_PIPE} dawnbench {SMOKE} --json {redirection}").returncode == 0
    (path,) = tmp_path.glob("results/*/*/result.json")
    assert json.loads(path.read_text())["error"] is None


@pytest.mark.parametrize(
    ("overrides", "fix"), [("", "DAWNBENCH_HOME"), ("smoke_first=false audit=false", "output=")]
)
def test_a_full_disk_names_the_setting_that_moves_it(shell, empty_home, overrides, fix):
    """The smoke pass keeps its checkpoints in the cache, and the real training under output=."""
    script = (
        "from dawnbench.referee import checkpoints; checkpoints.SPARE_DISK_BYTES = 2**70; "
        "from dawnbench.cli.app import main; main()"
    )
    command = shlex.join([sys.executable, "-c", script, "run", "digits-mlp", "runtime=local"])
    assert f"Free some, or set {fix}." in refusal(shell(f"{command} {overrides}"))


def test_output_that_a_full_disk_loses_is_an_error(shell):
    assert "Cannot write to standard output" in refusal(shell("dawnbench list >/dev/full"))
