"""loaders.json: what a sweep measured."""

from statistics import median
from typing import Literal

from pydantic import AwareDatetime, Field

from dawnbench.loaders.adapters import Mode
from dawnbench.results.schema import Amount, Record, Repackaging, System


class Library(Record):
    name: str
    title: str
    version: str | None = None
    how: str
    image_id: str | None = None


class Data(Record):
    name: str
    samples: int
    size_bytes: int
    pngs: int
    side: int
    """Of an image in a batch."""


class Measurement(Record):
    rates: list[Amount]
    """Samples a second over all ranks, in each lap."""
    first_batch_seconds: Amount
    cpu_ms_per_sample: Amount
    peak_memory_bytes: int
    read_bytes_per_sample: Amount
    """By read calls, from files and pipes. What is mapped into memory does not count."""
    disk_bytes_per_sample: Amount
    """What the page cache did not have, mapped or read."""
    network_bytes_per_sample: Amount | None = None
    """In the remote mode, all that the machine received."""
    page_cache: Literal["warm", "partly warm", "cold"] | None
    """As it was seen to be, whatever was asked for; null in the remote mode."""

    @property
    def samples_per_second(self) -> float:
        return median(self.rates)


class Cell(Record):
    loader: str
    data: str
    mode: Mode
    batch_size: int
    workers: int
    status: Literal["waiting", "measured", "refused", "failed", "unsupported", "unavailable"]
    reason: str | None = None
    repackaging: Repackaging | None = None
    measurement: Measurement | None = None


class Sweep(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    started: AwareDatetime
    harness_version: str
    smoke: bool
    seed: int
    lap_seconds: Amount
    system: System
    shared: str | None = None
    """What other runs of dawnbench used of this machine meanwhile."""
    loaders: list[Library]
    data: list[Data]
    cells: list[Cell]
