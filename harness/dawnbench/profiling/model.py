"""The models of profile.json. Times are milliseconds per step, and shares are fractions."""

from typing import Literal

from pydantic import Field

from dawnbench.results.schema import EntryRecord, Record, System


class Operation(Record):
    name: str
    calls: int  # in all the traced steps together
    host_ms: float  # excludes the operations that it calls
    gpu_ms: float | None  # the time of the kernels that it launched
    share: float  # of the total gpu_ms, or of the total host_ms if no GPU was traced
    tensor_core_eligible: bool
    tensor_core_used: bool | None


class Kernel(Record):
    name: str
    calls: int
    gpu_ms: float
    share: float
    tensor_core_used: bool


class TensorCores(Record):
    """Shares of all operations' time. `float32` and `misaligned` need PyTorch on a GPU."""

    eligible: float  # matrix products, convolutions, attention and recurrent layers
    float32: float | None  # eligible operations with float32 inputs
    misaligned: float | None  # matrix products with a size that is not a multiple of 8
    used: float | None


class Breakdown(Record):
    operations: list[Operation]
    kernels: list[Kernel]
    tensor_cores: TensorCores
    outside_operations_share: float  # the share of the loop's body in which no operation ran
    gpu_busy_share: float | None  # kernel time in a traced step, divided by an untraced step's time
    kernels_per_step: float | None


class StepTime(Record):
    data_ms: float
    body_ms: float


class Rank(Record):
    rank: int
    first_step: int
    steps: list[StepTime]
    mean_step_ms: float  # a step is the wait for data plus the loop's body
    median_step_ms: float
    slowest_step_ms: float
    data_wait_share: float
    peak_memory_bytes: int
    peak_gpu_memory_bytes: int | None
    breakdown: Breakdown | None  # null without a framework, and under nsys or dlprof
    trace: str  # a path relative to the profile's folder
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
    wrapper_output: str | None  # where nsys or dlprof wrote, relative to the profile's folder
    hardware: str
    shared: str | None = None  # the cores and GPUs that other runs used at the same time
    entry: EntryRecord
    system: System
