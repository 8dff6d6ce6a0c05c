"""From a trace in Chrome's format to operations, kernels and shares. No I/O."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from dawnbench.profiling import tensor_cores
from dawnbench.profiling.model import Breakdown, Kernel, Operation, TensorCores
from dawnbench.profiling.worker.tracers import DATA, STEP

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


@dataclass
class _Total:
    calls: int = 0
    host: float = 0
    gpu: float = 0
    on_tensor_cores: float = 0


class _Sums:
    """Over the pieces of a trace, each of which holds whole steps."""

    def __init__(self) -> None:
        self.operations: dict[str, _Total] = defaultdict(_Total)
        self.kernels: dict[str, _Total] = defaultdict(_Total)
        # Kernels' time, by the name of the operation whose inputs were so.
        self.float32: dict[str, float] = defaultdict(float)
        self.misaligned: dict[str, float] = defaultdict(float)
        self.steps, self.has_inputs = 0, False
        self.in_steps = self.in_operations = self.busy = 0.0
        self.devices: set[int | str] = set()

    def add(self, piece: Iterable[Event]) -> None:
        events = sorted((e for e in piece if e.dur > 0), key=lambda e: (e.ts, -e.dur))
        spans = [e for e in events if e.name in (DATA, STEP) and e.cat != "gpu_user_annotation"]
        if not (steps := [span for span in spans if span.name == STEP]):
            return
        # The host's work in `next()` is the wait for data. A kernel counts whoever launched it.
        starts = [step.ts for step in steps]
        on_host = [e for e in events if e.cat == "cpu_op"]
        calls = [
            e for e in on_host if (at := bisect_right(starts, e.ts)) and e.ts < steps[at - 1].end
        ]
        began, ended = spans[0].ts, steps[-1].end
        on_gpu = [e for e in events if e.cat in ("kernel", "gpu_memcpy") and began <= e.ts < ended]
        self.steps += len(steps)
        self.in_steps += sum(step.dur for step in steps)
        self.in_operations += _covered(calls)
        self.busy += _busy(on_gpu)

        callers = _callers(calls)
        for call, caller, own in zip(calls, callers, _own_times(calls, callers), strict=True):
            # One overload of a PyTorch operation often calls another.
            self.operations[call.name].calls += caller is None or calls[caller].name != call.name
            self.operations[call.name].host += own
        launchers = {e.args.link: e for e in on_host if e.args.link is not None}
        for kernel in on_gpu:
            # A CUDA graph's kernels have no operation, so each stands for itself.
            name = kernel.args.operation or kernel.name
            launcher = None if kernel.args.link is None else launchers.get(kernel.args.link)
            self._add_kernel(kernel, launcher or Event(name=name))

    def _add_kernel(self, kernel: Event, launcher: Event) -> None:
        self.devices.add(kernel.pid)
        self.kernels[kernel.name].calls += 1
        for total in (self.operations[launcher.name], self.kernels[kernel.name]):
            total.gpu += kernel.dur
            total.on_tensor_cores += kernel.dur * tensor_cores.used_by(kernel.name)
        self.has_inputs |= bool(launcher.args.types)
        if launcher.args.types[:1] == ["float"]:
            self.float32[launcher.name] += kernel.dur
        if tensor_cores.misaligned(launcher.name, _shapes(launcher)):
            self.misaligned[launcher.name] += kernel.dur


def break_down(pieces: Iterable[Iterable[Event]], step_ms: float) -> Breakdown | None:
    """None if the trace has no operation in its steps. An untraced step takes `step_ms`."""
    sums = _Sums()
    for piece in pieces:
        sums.add(piece)
    on_gpu = bool(sums.kernels)
    times = {name: total.gpu if on_gpu else total.host for name, total in sums.operations.items()}
    if not (whole := sum(times.values())):
        return None
    per_step = 1e3 * sums.steps
    ranked = sorted(sums.operations.items(), key=lambda pair: (-pair[1].gpu, -pair[1].host))
    kernels = sorted(sums.kernels.items(), key=lambda pair: -pair[1].gpu)
    able = [name for name, total in ranked if total.on_tensor_cores or tensor_cores.eligible(name)]

    def share(times: dict[str, float]) -> float:
        return sum(times[name] for name in able) / whole

    return Breakdown(
        operations=[
            Operation(
                name=name,
                calls=total.calls,
                host_ms=total.host / per_step,
                gpu_ms=total.gpu / per_step if on_gpu else None,
                share=times[name] / whole,
                tensor_core_eligible=name in able,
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
            for name, total in kernels[:MOST_ROWS]
        ],
        tensor_cores=TensorCores(
            eligible=share(times),
            float32=share(sums.float32) if sums.has_inputs else None,
            misaligned=share(sums.misaligned) if sums.has_inputs else None,
            used=sum(total.on_tensor_cores for _, total in kernels) / whole if on_gpu else None,
        ),
        outside_operations_share=max(0, 1 - sums.in_operations / sums.in_steps),
        gpu_busy_share=min(sums.busy / len(sums.devices) / per_step / step_ms, 1)
        if on_gpu
        else None,
        kernels_per_step=sum(total.calls for _, total in kernels) / sums.steps if on_gpu else None,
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
