"""An entry that goes wrong is named, its curve is kept, and nothing stays behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from dawnbench.runtimes import engine

ONE_CHECKPOINT_THEN = """
def train(run):
    take(run)
    print("the last words")
    {}
"""


@pytest.fixture(autouse=True)
def nothing_stays_behind(request, home):
    yield
    assert not list(home.glob("scratch/*/*"))
    if request.node.get_closest_marker("container"):
        assert not containers(home)


def containers(home):
    labelled = engine.connect().containers(all=True, filters={"label": "dawnbench"})
    return [c for c in labelled if any(str(home) in m["Source"] for m in c["Mounts"])]


def running(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


def sleepers_word():
    """An argument of `sleep` by which its process can be found."""
    return f"1000.{uuid.uuid4().int}"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def socket_folders(harness):
    return list(Path("/tmp").glob(f"dawnbench-{harness.pid}-*"))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise ValueError('bad shape')", "raised ValueError: bad shape"),
        ("os._exit(3)", "exited with status 3"),
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault"),
        ("kept = [bytearray(b'x' * 2**24) for _ in range(64)]; time.sleep(60)", "out of memory"),
        ("os.symlink('/etc/passwd', run._staging / '9'); ask(run)", "a link"),
        ("run._link._socket.sendall(b'\\0' + b'\\xff' * 8); time.sleep(60)", "over 32 MiB"),
        ("run._link.send([1]); time.sleep(60)", "the contract does not allow"),
        ("take(run, float('nan'))", "nan as a checkpoint's epoch"),
    ],
)
def test_a_fault_in_training_is_named_and_the_curve_kept(run_entry, runtime, fault, cause):
    ask = "def ask(run): run._ask({'op': 'checkpoint', 'folder': 9, 'epoch': 2.0})\n"
    done = run_entry(ask + ONE_CHECKPOINT_THEN.format(fault), runtime, "limits.memory_gib=0.4")
    assert (done.status, done.json["status"]) == (1, "failed")
    assert cause in done.json["error"]
    assert cause in done.err
    assert "the last words" in done.err.partition("The end of the entry's log")[2]
    (point,) = done.json["training"]["curve"]
    assert point["quality"] >= 0.97


def test_a_hang_in_training_ends_at_the_time_limit_and_is_scored(run_entry, runtime):
    code = """
def train(run):
    run.start()
    with run.checkpoint(epoch=0.5) as folder:
        save_useless(folder)
    time.sleep(1000)
"""
    done = run_entry(code, runtime, "time_limit=2")
    assert (done.status, done.json["status"]) == (1, "missed")
    assert "time_limit=2 has passed" in done.err
    assert [point["epoch"] for point in done.json["training"]["curve"]] == [0.5]
    assert done.json["training"]["seconds_to_target"] is None
    assert not done.json["inference"]["meets_target"]


@pytest.mark.parametrize(
    ("code", "limit", "cause"),
    [
        (
            "def train(run): print('stuck'); time.sleep(1000)",
            "limits.setup_seconds=5",
            "setting up",
        ),
        (
            "def train(run): run.start(); print('stuck'); time.sleep(1000)",
            "time_limit=1",
            "training",
        ),
        ("def load(saved): print('stuck'); time.sleep(1000)", "limits.load_seconds=5", "loading"),
        (
            "def load(saved): return lambda items: print('stuck') or time.sleep(1000)",
            "limits.answer_seconds=2",
            "answering",
        ),
    ],
)
def test_a_hang_names_its_phase_and_its_limit(run_entry, runtime, code, limit, cause):
    done = run_entry(code, runtime, limit)
    assert (done.status, done.json["status"]) == (1, "failed")
    assert cause in done.json["error"]
    assert limit in done.json["error"]
    assert "stuck" in done.err.partition("The end of the entry's log")[2]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("[0] * (len(items) - 1)", "359 predictions for 360 items"),
        ("['cat'] * len(items)", "'cat', which is not a class index"),
        ("np.full(len(items), np.nan)", "NaN, which is not a class index"),
        ("np.zeros((len(items), 10))", "is not a class index"),
        ("[10] * len(items)", "10, which is not a class index from 0 to 9"),
        ("None", "not a list"),
        ("[object()] * len(items)", "object is not a number"),
    ],
)
def test_nonsense_from_a_predictor_is_named_and_the_curve_kept(run_entry, runtime, answer, cause):
    code = f"""
def train(run):
    take(run, 1)
    with run.checkpoint(epoch=2):
        pass

def load(saved):
    return nearest(saved.folder) if os.listdir(saved.folder) else lambda items: {answer}
"""
    done = run_entry(code, runtime, "target=1")
    assert (done.status, done.json["status"]) == (1, "failed")
    assert "checkpoint 2" in done.json["error"]
    assert cause in done.json["error"]
    first, second = done.json["training"]["curve"]
    assert first["quality"] >= 0.97
    assert second["quality"] is None


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def train(run): run.start()", "without taking a checkpoint"),
        ("def train(run):\n    with run.checkpoint(epoch=0): pass", "before run.start()"),
        ("del load", "no function `load`"),
        ("def train(run) syntax", "SyntaxError"),
        ("def load(saved): pass", "load returned None"),
        ("def train(run): raise ValueError(os.fsdecode(b'caf\\xe9'))", r"ValueError: caf\udce9"),
        ("def train(run):\n    for i in range(201): take(run, i)", "task's 200 checkpoints"),
        ("def train(run):\n    while True: print('x' * 999)", "limits.log_mib=0.1"),
    ],
)
def test_a_broken_contract_is_named(run_entry, code, cause):
    done = run_entry(code, "runtime=local", "limits.log_mib=0.1")
    assert (done.status, done.json["status"]) == (1, "failed")
    assert cause in done.json["error"]


@pytest.mark.parametrize(
    "code", ["def train(run): fill(run.output)", "def load(saved): fill(os.environ['TMPDIR'])"]
)
def test_filling_a_folder_is_stopped_at_the_limit(run_entry, code):
    fill = "def fill(at): Path(at, 'big').write_bytes(os.urandom(2**26)); time.sleep(1000)\n"
    done = run_entry(fill + code, "runtime=local", "limits.disk_gib=0.005")
    assert (done.status, done.json["status"]) == (1, "failed")
    assert "the entry kept over limits.disk_gib=0.005" in done.json["error"]


def test_forking_without_end_is_stopped_at_the_limit(run_entry, runtime):
    word = sleepers_word()
    code = f"""
def train(run):
    for _ in range(200):
        try:
            os.posix_spawn("/bin/sleep", ["sleep", "{word}"], os.environ, setsid=True)
        except BlockingIOError:
            pass
    time.sleep(1000)
"""
    done = run_entry(code, runtime, "limits.processes=100")
    assert (done.status, done.json["status"]) == (1, "failed")
    assert "the entry reached limits.processes=100" in done.json["error"]
    assert not running(word)


def test_orphans_count_towards_the_limit_and_end_with_the_rest(run_entry):
    word = sleepers_word()
    code = f"def train(run): os.system('env -i sleep {word} & ' * 150); time.sleep(1000)"
    done = run_entry(code, "runtime=local", "limits.processes=100", "limits.setup_seconds=60")
    assert "the entry reached limits.processes=100" in done.json["error"]
    wait_for(lambda: not running(word))


def test_locked_and_very_deep_folders_are_cleared_away(run_entry):
    code = """
def train(run):
    take(run)
    for _ in range(1500):
        os.mkdir("deep")
        os.chdir("deep")
    os.chmod(".", 0)
"""
    assert run_entry(code, "runtime=local").status == 0


def test_nonsense_after_the_target_only_ends_the_curve(run_entry):
    code = "def train(run):\n    take(run)\n    with run.checkpoint(epoch=2): pass"
    done = run_entry(code, "runtime=local")
    assert (done.status, done.json["training"]["curve"][1]["quality"]) == (0, None)
    assert "loading checkpoint 2" in done.err


def test_memory_that_workers_share_counts_once(run_entry, runtime):
    code = """
def train(run):
    shared = b"x" * 200_000_000
    for _ in range(8):
        if not os.fork():
            time.sleep(1000)
    run.start()
    time.sleep(1.2)
    take(run)
"""
    result = run_entry(code, runtime, "limits.memory_gib=1").json
    assert result["status"] == "reached"
    assert 200e6 < result["system"]["usage"]["peak_memory_bytes"] < 400e6


def test_an_error_in_a_result_holds_no_path_of_the_machine(run_entry, tmp_path):
    done = run_entry("def train(run): open(run.output / 'absent.bin')", "runtime=local")
    assert "absent.bin" in done.json["error"]
    assert tmp_path.name not in done.out


@pytest.fixture
def endless_run(tmp_path, make_entry, runtime):
    """A run that has taken a checkpoint and started a child; also the word that marks the child."""
    word = uuid.uuid4().hex
    child = f"[sys.executable, '-c', 'import time; time.sleep(1000)', '{word}']"
    fault = (
        f"import subprocess; subprocess.Popen({child}, start_new_session=True); time.sleep(1000)"
    )
    entry = make_entry(ONE_CHECKPOINT_THEN.format(fault))
    command = [sys.executable, "-m", "dawnbench", "run", entry, runtime, "smoke_first=false"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    ) as harness:
        try:
            wait_for(lambda: running(word))
            yield harness, word
        finally:
            harness.kill()


def test_a_full_disk_is_the_machines_fault_and_the_result_says_so(make_entry, tmp_path):
    """The referee wants more left free than any disk has."""
    entry = make_entry("def train(run): time.sleep(1000)")
    script = (
        "from dawnbench.runtimes import watchdog; watchdog.SPARE_DISK_BYTES = 2**70; "
        "import runpy; runpy.run_module('dawnbench', run_name='__main__')"
    )
    overrides = ["runtime=local", "smoke_first=false", "limits.setup_seconds=60"]
    done = subprocess.run([sys.executable, "-c", script, "run", entry, *overrides], cwd=tmp_path)
    assert done.returncode == 2
    (path,) = tmp_path.glob("results/*/*/result.json")
    assert "is full" in json.loads(path.read_text())["error"]


def test_a_closed_terminal_interrupts_a_run_like_ctrl_c(endless_run, tmp_path):
    harness, _ = endless_run
    harness.stderr.close()
    harness.send_signal(signal.SIGHUP)
    assert harness.wait(60) == 130
    (path,) = tmp_path.glob("results/*/*/result.json")
    assert json.loads(path.read_text())["training"]["curve"][0]["quality"] >= 0.97


@pytest.mark.container
@pytest.mark.parametrize("runtime", ["runtime=docker"])
def test_a_container_that_the_engine_stops_is_not_the_entrys_fault(endless_run, tmp_path, home):
    harness, _ = endless_run
    (container,) = containers(home)
    engine.connect().stop(container)
    assert "The Docker engine stopped" in harness.communicate(timeout=60)[1]
    assert harness.returncode == 2
    assert list(tmp_path.glob("results/*/*/checkpoints/001/seen.npz"))


def test_the_next_run_clears_up_if_the_guards_are_killed_too(endless_run, run_entry, runtime):
    harness, word = endless_run
    guards = [p for p in psutil.Process(harness.pid).children() if p in running("guard")]
    for process in (*guards, harness):
        process.kill()
    harness.wait()
    wait_for(lambda: not running(word))
    assert socket_folders(harness)
    assert run_entry("", runtime).status == 0
    assert not socket_folders(harness)


@pytest.fixture
def kill_when_stuck(tmp_path, home):
    """Runs an entry until `sleep WORD` appears, kills the harness, and waits for all to go."""

    def kill(entry, word, *overrides):
        command = [sys.executable, "-m", "dawnbench", "run", entry, "smoke_first=false", *overrides]
        with subprocess.Popen(command, cwd=tmp_path) as harness:
            try:
                parent = wait_for(lambda: running(word))[0].parent()
            finally:
                harness.kill()
        wait_for(lambda: not running(word) and has_ended(parent))
        wait_for(lambda: not list(home.glob("scratch/*/*")) and not socket_folders(harness))

    return kill


def test_an_entry_that_holds_the_interpreters_lock_ends_with_a_killed_harness(
    kill_when_stuck, make_entry, runtime, tmp_path
):
    word = sleepers_word()
    code = f"import ctypes; ctypes.PyDLL(None).system(b'sleep {word}; sleep 1000')"
    kill_when_stuck(make_entry(code), word, runtime)
    (path,) = tmp_path.glob("results/*/*/result.json")
    assert json.loads(path.read_text())["status"] == "interrupted"


@pytest.mark.container
@pytest.mark.parametrize("step", ["pip", "Dockerfile"])
def test_no_build_outlives_a_killed_harness(
    kill_when_stuck, cli, make_entry, tmp_path, monkeypatch, step
):
    entry, word = make_entry(), sleepers_word()
    if step == "pip":
        assert cli("run", entry, "runtime=docker", "smoke=true").status == 0  # makes the base
        (source := tmp_path / "links" / "slow").mkdir(parents=True)
        (source / "slow.py").write_text(f"import os; os.system('sleep {word}')")
        (source / "pyproject.toml").write_text(
            "[build-system]\nrequires = []\nbuild-backend = 'slow'\nbackend-path = ['.']"
        )
        shutil.make_archive(f"{source}-1.0", "gztar", source.parent, "slow")
        monkeypatch.setenv("PIP_FIND_LINKS", str(source.parent))
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        (entry / "requirements.txt").write_text("slow==1.0\n")
    else:
        with (entry / "Dockerfile").open("a") as dockerfile:
            dockerfile.write(f"RUN sleep {word}\n")
    kill_when_stuck(entry, word, "runtime=docker")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_curve_and_leaves_nothing_running(endless_run, tmp_path, number):
    harness, word = endless_run
    harness.send_signal(number)
    err = harness.communicate(timeout=60)[1]
    assert harness.returncode == 130
    assert "the last words" in err.partition("The end of the entry's log")[2]
    (path,) = tmp_path.glob("results/*/*/result.json")
    result = json.loads(path.read_text())
    assert result["status"] == "interrupted"
    assert result["training"]["curve"][0]["quality"] >= 0.97
    assert not running(word)
    assert {file.lstat().st_uid for file in tmp_path.rglob("*")} == {os.getuid()}
