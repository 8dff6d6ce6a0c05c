"""When the recorder starts and stops a tracer that takes several steps at once, as on a GPU."""

import gzip
import json
from contextlib import suppress

import pytest

from dawnbench.entry import recorder, tracers


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (True, "0 wait 1 2 3 wait memory begin 4 5 wait collect begin 6 wait collect"),
        (False, "0 wait begin 1 2 wait collect begin 3 wait memory collect 4 5 6 7"),
    ],
    ids=["a profile", "a profiled run"],
)
def test_the_gpu_is_waited_for_before_each_reading(monkeypatch, tmp_path, stop, expected):
    calls = []

    class Noting(tracers.Tracer):
        slows_steps, steps_at_once = True, 2

        def begin(self):
            calls.append("begin")

        def synchronize(self):
            calls.append("wait")

        def peak_gpu_bytes(self):
            calls.append("memory")

        def collect(self):
            calls.append("collect")
            return super().collect()

    monkeypatch.setattr(tracers, "choose", Noting)
    settings = {"skip": 1, "steps": 3, "stop": stop, "wrapper": None, "folder": tmp_path}
    with suppress(recorder.WindowClosed):
        for number in recorder.Recorder(settings, "cpu", 0).steps(range(8)):
            calls.append(str(number))
    assert " ".join(calls) == expected
    trace = json.loads(gzip.decompress(recorder.trace_file(tmp_path, 0).read_bytes()))
    assert [event["name"] for event in trace["traceEvents"]] == [tracers.DATA, tracers.STEP] * 3
