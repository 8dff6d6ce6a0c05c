"""When the recorder starts and stops a tracer, and how its pieces are read back."""

import gzip
import json
from contextlib import suppress

import pytest

from dawnbench.profiling import recording
from dawnbench.profiling.worker import recorder, tracers
from dawnbench.system import EntryError, UserError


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
    pieces = recording._pieces(recorder.trace_file(tmp_path, 0))
    assert [len(piece) for piece in pieces] == [4, 2]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (b"plain text", EntryError, "not what a profiler writes"),
        (gzip.compress(b"{}\n")[:-4], EntryError, "not what a profiler writes"),
        (gzip.compress(b'{"ts": "soon"}\n'), EntryError, "0.ts"),
        (gzip.compress(b"{}\n" * 40), UserError, "Lower profiler.steps"),
    ],
    ids=["not packed", "cut off", "no event", "too long"],
)
def test_a_trace_that_cannot_be_read_is_explained(monkeypatch, tmp_path, content, error, message):
    monkeypatch.setattr(recording, "MAX_JSON_BYTES", 100)
    (path := tmp_path / "trace.json.gz").write_bytes(content)
    with pytest.raises(error, match=message):
        list(recording._pieces(path))
