"""A signal during start-up, sent at a chosen import so that no test depends on timing."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import runpy, signal, sys, threading

def send():
    signal.raise_signal({number})

def wrapped():  # as pydantic and NumPy do while they load
    try:
        send()
    except KeyboardInterrupt:
        raise RuntimeError("wrapped") from None

def in_a_finalizer():
    type("Finalized", (), dict(__del__=lambda self: send()))()
    threading.Event().wait()

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            {how}()

sys.meta_path.insert(0, Finder())
runpy.run_module("dawnbench", run_name="__main__")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("module", "how"),
    [("typer", "send"), ("hydra", "send"), ("hydra", "wrapped"), ("hydra", "in_a_finalizer")],
)
def test_a_signal_during_start_up_ends_the_command_quietly(tmp_path, number, module, how):
    script = SCRIPT.format(number=int(number), module=module, how=how)
    command = [sys.executable, "-c", script, "run", "digits-mlp", "runtime=local"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode in (130, -number)
    assert done.stderr == ""
    assert list(tmp_path.iterdir()) == []
