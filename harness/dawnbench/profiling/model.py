"""What profile.json holds. Times are milliseconds for one step, and shares are fractions."""

from typing import Literal

from pydantic import Field

from dawnbench.results.schema import EntryRecord, Record, System


class Operation(Record):
    """All calls of one kind of operation."""

    name: str
    calls: int
    """In all the traced steps."""
    host_ms: float
    """Without the operations that it calls."""
    gpu_ms: float | None
    """Of the kernels that it launched."""
    share: float
    """Of all operations' time: their kernels' on a GPU, else their own."""
    tensor_core_eligible: bool
    tensor_core_used: bool | None


class Kernel(Record):
    name: str
    calls: int
    gpu_ms: float
    share: float
    tensor_core_used: bool


class TensorCores(Record):
    """Shares of all operations' time."""

    eligible: float
    """Matrix products, convolutions, attention and recurrent layers."""
    float32: float | None
    """Those of them with float32 inputs. Null but for PyTorch on a GPU."""
    misaligned: float | None
    """Matrix products with a size that is no multiple of 8. Null likewise."""
    used: float | None


class Breakdown(Record):
    """What a trace says about its steps."""

    operations: list[Operation]
    kernels: list[Kernel]
    tensor_cores: TensorCores
    outside_operations_share: float
    """Of the time in the loop's body, that in which the host ran no operation."""
    gpu_busy_share: float | None
    """The time for which a traced step's kernels ran, over that of a step with no tracing."""
    kernels_per_step: float | None


class Step(Record):
    data_ms: float
    body_ms: float


class Rank(Record):
    rank: int
    first_step: int
    steps: list[Step]
    mean_step_ms: float
    """The wait for data and the body together, as are the median and the slowest."""
    median_step_ms: float
    slowest_step_ms: float
    data_wait_share: float
    peak_memory_bytes: int
    peak_gpu_memory_bytes: int | None
    breakdown: Breakdown | None
    """Null without a framework, and where another program did the tracing."""
    trace: str
    """From the profile's folder."""
    first_traced_step: int | None = None
    traced_steps: int | None = None
    advice: list[str] = Field(default_factory=list)


class Profile(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    profiler: str
    ranked: Literal[False] = False
    task: str
    smoke: bool
    ranks: list[Rank]
    wrapper_output: str | None
    """The folder that nsys or dlprof wrote to, from the profile's folder."""
    hardware: str
    shared: str | None = None
    """The cores and GPUs that other runs had at the same time, in words."""
    entry: EntryRecord
    system: System
