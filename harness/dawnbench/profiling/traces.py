"""Adding up a trace in Chrome's format to the time of each operation and kernel."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any

from pydantic import BaseModel, Field

from dawnbench.profiling import tensor_cores
from dawnbench.profiling.model import Breakdown, Kernel, Operation, TensorCores
from dawnbench.profiling.worker.tracers import DATA, STEP

MOST_ROWS = 50
Microseconds = Annotated[float, Field(gt=-1e18, lt=1e18)]


class EventArguments(BaseModel):
    link: int | None = Field(None, alias="External id")  # PyTorch: a kernel has its operation's
    operation: str = Field("", alias="Operation")  # TensorFlow: a kernel names its operation
    types: list[str] = Field([], alias="Input type")
    dims: list[Any] = Field([], alias="Input Dims")


class Event(BaseModel):
    name: str = ""
    cat: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: Microseconds = 0
    dur: Microseconds = 0
    args: EventArguments = EventArguments.model_validate({})

    @property
    def end(self) -> float:
        return self.ts + self.dur


@dataclass
class _Total:
    calls: int = 0
    host: float = 0
    gpu: float = 0
    on_tensor_cores: float = 0
    float32: float = 0
    misaligned: float = 0


class _Totals:
    """Running totals in microseconds. A trace is added in pieces, each of whole steps."""

    def __init__(self) -> None:
        self.operations: dict[str, _Total] = defaultdict(_Total)
        self.kernels: dict[str, _Total] = defaultdict(_Total)
        self.steps, self.has_inputs = 0, False
        self.in_steps = self.in_operations = 0.0
        self.busy: dict[int | str, float] = defaultdict(float)  # for each GPU

    def add(self, piece: Iterable[Event]) -> None:
        events = sorted((e for e in piece if e.dur > 0), key=lambda e: (e.ts, -e.dur))
        spans = [e for e in events if e.name in (DATA, STEP) and e.cat != "gpu_user_annotation"]
        if not (steps := [span for span in spans if span.name == STEP]):
            return
        # Host operations count only in the loop's body. Kernels count in the wait for data too.
        starts = [step.ts for step in steps]
        on_host = [e for e in events if e.cat == "cpu_op"]
        calls = [e for e in on_host if (n := bisect(starts, e.ts)) and e.ts < steps[n - 1].end]
        began, ended = spans[0].ts, steps[-1].end
        on_gpu = [e for e in events if e.cat in ("kernel", "gpu_memcpy") and began <= e.ts < ended]
        self.steps += len(steps)
        self.in_steps += sum(step.dur for step in steps)
        self.in_operations += _covered(calls)
        for device in {kernel.pid for kernel in on_gpu}:
            self.busy[device] += _covered(kernel for kernel in on_gpu if kernel.pid == device)
        self._add_calls(calls)
        launchers = {e.args.link: e for e in on_host if e.args.link is not None}
        for kernel in on_gpu:
            # A CUDA graph's kernels have no operation, so each is listed under its own name.
            name = kernel.args.operation or kernel.name
            launcher = None if kernel.args.link is None else launchers.get(kernel.args.link)
            self._add_kernel(kernel, launcher or Event(name=name))

    def _add_calls(self, calls: Sequence[Event]) -> None:
        """Add each call's self time, which excludes the calls nested in it."""
        self_times = [call.dur for call in calls]
        stacks: dict[object, list[int]] = defaultdict(list)
        for index, call in enumerate(calls):
            stack = stacks[call.pid, call.tid]
            while stack and calls[stack[-1]].end <= call.ts:
                stack.pop()
            if caller := calls[stack[-1]] if stack else None:
                self_times[stack[-1]] -= min(call.end, caller.end) - call.ts
            # One overload of a PyTorch operation often calls another. That counts as one call.
            self.operations[call.name].calls += caller is None or caller.name != call.name
            stack.append(index)
        for call, time in zip(calls, self_times, strict=True):
            self.operations[call.name].host += max(time, 0)

    def _add_kernel(self, kernel: Event, launcher: Event) -> None:
        operation, inputs = self.operations[launcher.name], launcher.args
        self.kernels[kernel.name].calls += 1
        for total in (operation, self.kernels[kernel.name]):
            total.gpu += kernel.dur
            total.on_tensor_cores += kernel.dur * tensor_cores.used_by(kernel.name)
        self.has_inputs |= bool(inputs.types)
        operation.float32 += kernel.dur * (inputs.types[:1] == ["float"])
        operation.misaligned += kernel.dur * tensor_cores.misaligned(launcher.name, inputs.dims)


def break_down(pieces: Iterable[Iterable[Event]], step_ms: float) -> Breakdown | None:
    """Return None if the steps hold no operation. `step_ms` is the time of an untraced step."""
    totals = _Totals()
    for piece in pieces:
        totals.add(piece)
    on_gpu = bool(totals.kernels)
    times = {name: total.gpu if on_gpu else total.host for name, total in totals.operations.items()}
    if not (whole := sum(times.values())):
        return None
    per_step = 1e3 * totals.steps
    ranked = sorted(totals.operations.items(), key=lambda pair: (-pair[1].gpu, -pair[1].host))
    kernels = sorted(totals.kernels.items(), key=lambda pair: -pair[1].gpu)
    eligible = {name: t for name, t in ranked if t.on_tensor_cores or tensor_cores.eligible(name)}
    busy = fmean(totals.busy.values()) / per_step / step_ms if on_gpu else 0
    float32 = sum(total.float32 for total in eligible.values()) / whole
    misaligned = sum(total.misaligned for total in eligible.values()) / whole
    return Breakdown(
        operations=[
            Operation(
                name=name,
                calls=total.calls,
                host_ms=total.host / per_step,
                gpu_ms=total.gpu / per_step if on_gpu else None,
                share=times[name] / whole,
                tensor_core_eligible=name in eligible,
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
            eligible=sum(times[name] for name in eligible) / whole,
            float32=float32 if totals.has_inputs else None,
            misaligned=misaligned if totals.has_inputs else None,
            used=sum(total.on_tensor_cores for _, total in kernels) / whole if on_gpu else None,
        ),
        outside_operations_share=max(0, 1 - totals.in_operations / totals.in_steps),
        gpu_busy_share=min(busy, 1) if on_gpu else None,
        kernels_per_step=sum(t.calls for _, t in kernels) / totals.steps if on_gpu else None,
    )


def _covered(events: Iterable[Event]) -> float:
    """The time during which at least one event is running. They must be sorted by start."""
    total, reached = 0.0, float("-inf")
    for event in events:
        total += max(event.end - max(event.ts, reached), 0)
        reached = max(reached, event.end)
    return total
