"""TensorFlow's recording as Chrome trace events, with the categories and keys that PyTorch uses."""

from collections.abc import Iterator
from typing import Any


def events(space: Any, origin: float = 0) -> Iterator[dict[str, Any]]:
    """A recording's times start at zero, so `origin`, in microseconds, is added to each."""
    for pid, plane in enumerate(space.planes):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": plane.name}}
        for tid, line in enumerate(plane.lines):
            where = {"pid": pid, "tid": tid}
            yield {"ph": "M", "name": "thread_name", **where, "args": {"name": line.name}}
            for event in line.events:
                if event.duration_ps:
                    began = origin + line.timestamp_ns / 1e3 + event.offset_ps / 1e6
                    times = {"ts": began, "dur": event.duration_ps / 1e6}
                    yield {"ph": "X", **where, **times, **_describe(plane, line, event)}


def _describe(plane: Any, line: Any, event: Any) -> dict[str, Any]:
    about = plane.event_metadata[event.metadata_id]
    stats = {
        plane.stat_metadata[stat.metadata_id].name: _text(plane, stat)
        for stat in (*about.stats, *event.stats)
    }
    hlo = stats.get("hlo_op", "").partition(".")[0]  # XLA numbers its instructions: fusion.12
    if plane.name.startswith("/device:GPU"):
        if not line.name.startswith("Stream"):
            return {"name": about.name, "cat": "runtime"}
        operation = stats.get("tf_op", "").rpartition(":")[2]
        category = "kernel" if "kernel_details" in stats else "gpu_memcpy"
        return {"name": about.name, "cat": category, "args": {"Operation": hlo or operation}}
    node, _, kind = about.name.rpartition(":")
    if node == "EagerLocalExecute":
        kind = kind.strip()
    elif kind != about.display_name:  # in a graph, an operation is NODE:TYPE, shown as TYPE
        kind = ""
    if not (name := hlo or kind) or name.startswith("__"):  # those are whole functions
        return {"name": about.name, "cat": "runtime"}
    loading = line.name.startswith("tf_data") or name.startswith("IteratorGetNext")
    return {"name": name, "cat": "data_op" if loading else "cpu_op", "args": {"Node": about.name}}


def _text(plane: Any, stat: Any) -> str:
    """XPlane stores a repeated string once, in `stat_metadata`, and refers to it by number."""
    if stat.WhichOneof("value") == "ref_value":
        return str(plane.stat_metadata[stat.ref_value].name)
    return str(stat.str_value)
