"""From a trace in Chrome's format to operations, kernels and shares. No I/O."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from dawnbench.entry.tracers import DATA, STEP
from dawnbench.profiles import tensor_cores
from dawnbench.profiles.model import Breakdown, Kernel, Operation, TensorCores

MOST_ROWS = 50
Microseconds = Annotated[float, Field(gt=-1e18, lt=1e18)]


class Arguments(BaseModel):
    link: int | None = Field(None, alias="External id")
    """PyTorch gives a kernel that of the operation which launched it."""
    operation: str = Field("", alias="Operation")
    """TensorFlow names the operation instead."""
    types: list[str] = Field([], alias="Input type")
    dims: list[Any] = Field([], alias="Input Dims")


class Event(BaseModel):
    name: str = ""
    cat: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: Microseconds = 0
    dur: Microseconds = 0
    args: Arguments = Arguments.model_validate({})

    @property
    def end(self) -> float:
        return self.ts + self.dur


class Trace(BaseModel):
    events: list[Event] = Field(alias="traceEvents")


@dataclass
class _Total:
    calls: int = 0
    host: float = 0
    gpu: float = 0
    on_tensor_cores: float = 0


def break_down(trace: Trace, step_ms: float) -> Breakdown | None:
    """None if the trace has no operation in its steps. An untraced step takes `step_ms`."""
    events = sorted((e for e in trace.events if e.dur > 0), key=lambda e: (e.ts, -e.dur))
    spans = [e for e in events if e.name in (DATA, STEP) and e.cat != "gpu_user_annotation"]
    if not (steps := [span for span in spans if span.name == STEP]):
        return None
    # The host's work in `next()` is the wait for data. A kernel counts whoever launched it.
    starts = [step.ts for step in steps]
    calls = [
        e
        for e in events
        if e.cat == "cpu_op" and (at := bisect_right(starts, e.ts)) and e.ts < steps[at - 1].end
    ]
    began, ended = spans[0].ts, steps[-1].end
    on_gpu = [e for e in events if e.cat in ("kernel", "gpu_memcpy") and began <= e.ts < ended]
    if not (calls or on_gpu):
        return None

    launchers = {e.args.link: e for e in events if e.cat == "cpu_op"}
    launchers.pop(None, None)
    operations: dict[str, _Total] = defaultdict(_Total)
    kernels: dict[str, _Total] = defaultdict(_Total)
    work: list[tuple[Event, float]] = []
    callers = _callers(calls)
    for call, caller, own in zip(calls, callers, _own_times(calls, callers), strict=True):
        # One overload of a PyTorch operation often calls another.
        operations[call.name].calls += caller is None or calls[caller].name != call.name
        operations[call.name].host += own
        if not on_gpu:
            work.append((call, own))
    for kernel in on_gpu:
        # A CUDA graph's kernels have no operation, so each stands for itself.
        name = kernel.args.operation or kernel.name
        launcher = launchers.get(kernel.args.link) or Event(name=name)
        work.append((launcher, kernel.dur))
        kernels[kernel.name].calls += 1
        for total in (operations[launcher.name], kernels[kernel.name]):
            total.gpu += kernel.dur
            total.on_tensor_cores += kernel.dur * tensor_cores.used_by(kernel.name)

    whole, per_step = sum(time for _, time in work), 1e3 * len(steps)
    ranked = sorted(operations.items(), key=lambda pair: (-pair[1].gpu, -pair[1].host))
    in_steps = sum(step.dur for step in steps)
    devices = len({kernel.pid for kernel in on_gpu})
    return Breakdown(
        operations=[
            Operation(
                name=name,
                calls=total.calls,
                host_ms=total.host / per_step,
                gpu_ms=total.gpu / per_step if on_gpu else None,
                share=(total.gpu if on_gpu else total.host) / whole,
                tensor_core_eligible=tensor_cores.eligible(name) or total.on_tensor_cores > 0,
                tensor_core_used=total.on_tensor_cores > 0 if on_gpu else None,
            )
            for name, total in ranked[:MOST_ROWS]
        ],
        kernels=[
            Kernel(
                name=name,
                calls=total.calls,
                gpu_ms=total.gpu / per_step,
                share=total.gpu / whole,
                tensor_core_used=total.on_tensor_cores > 0,
            )
            for name, total in sorted(kernels.items(), key=lambda pair: -pair[1].gpu)[:MOST_ROWS]
        ],
        tensor_cores=_tensor_cores(work, operations, bool(on_gpu)),
        outside_operations_share=max(0, 1 - _covered(calls) / in_steps),
        gpu_busy_share=min(_busy(on_gpu) / devices / per_step / step_ms, 1) if on_gpu else None,
        kernels_per_step=len(on_gpu) / len(steps) if on_gpu else None,
    )


def _tensor_cores(
    work: Sequence[tuple[Event, float]], operations: dict[str, _Total], on_gpu: bool
) -> TensorCores:
    """`work` has each call, or on a GPU each kernel's launcher, with the time that counts."""
    whole = sum(time for _, time in work)
    able = {n for n, t in operations.items() if t.on_tensor_cores or tensor_cores.eligible(n)}
    eligible = [(call, time / whole) for call, time in work if call.name in able]
    used = sum(total.on_tensor_cores for total in operations.values())
    wide = sum(share for call, share in eligible if call.args.types[:1] == ["float"])
    odd = sum(s for call, s in eligible if tensor_cores.misaligned(call.name, _shapes(call)))
    has_inputs = any(call.args.types for call, _ in work)
    return TensorCores(
        eligible=sum(share for _, share in eligible),
        float32=wide if has_inputs else None,
        misaligned=odd if has_inputs else None,
        used=used / whole if on_gpu else None,
    )


def _shapes(call: Event) -> list[list[int]]:
    """Of its tensors. PyTorch nests those of an input that is a list of them."""
    listed = (dims for dims in call.args.dims if isinstance(dims, list))
    return [dims for dims in listed if all(isinstance(size, int) for size in dims)]


def _callers(calls: Sequence[Event]) -> list[int | None]:
    """For each call, the index of the one that it is inside. They come in order of starting."""
    callers = []
    running: dict[object, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        stack = running[call.pid, call.tid]
        while stack and calls[stack[-1]].end <= call.ts:
            stack.pop()
        callers.append(stack[-1] if stack else None)
        stack.append(index)
    return callers


def _own_times(calls: Sequence[Event], callers: Sequence[int | None]) -> list[float]:
    """Each call's time without that of the calls inside it."""
    own = [call.dur for call in calls]
    for call, caller in zip(calls, callers, strict=True):
        if caller is not None:
            own[caller] -= min(call.end, calls[caller].end) - call.ts
    return [max(time, 0) for time in own]


def _busy(kernels: Sequence[Event]) -> float:
    """Added up over the GPUs."""
    devices = {kernel.pid for kernel in kernels}
    return sum(_covered(k for k in kernels if k.pid == device) for device in devices)


def _covered(events: Iterable[Event]) -> float:
    """The time in which at least one is running. They come in order of starting."""
    total, reached = 0.0, float("-inf")
    for event in events:
        total += max(event.end - max(event.ts, reached), 0)
        reached = max(reached, event.end)
    return total
