"""Reads from a profile's trace which steps made the host wait for the GPU."""

STEP = "dawnbench: step"
WAITS = ("cudaStreamSynchronize", "cudaDeviceSynchronize", "cudaEventSynchronize")


def check_that_steps_do_not_wait(events, traced):
    steps = [e for e in events if e.get("name") == STEP and e["cat"] == "user_annotation"]
    waits = [event["ts"] for event in events if event.get("name") in WAITS]
    waiting = sum(any(0 <= at - step["ts"] <= step["dur"] for at in waits) for step in steps)
    assert len(steps) == traced
    # The profiler itself waits in the last step. A log line or a new epoch may wait too.
    assert waiting, "the trace does not record waits"
    assert waiting <= traced // 4, f"{waiting} of {traced} steps waited for the GPU"
