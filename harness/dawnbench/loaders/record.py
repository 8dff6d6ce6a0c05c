"""The models of loaders.json. A cell is one loader with one combination of settings."""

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


class DataRecord(Record):
    name: str
    samples: int
    size_bytes: int
    pngs: int
    side: int  # the width and height of an image in a batch


class Measurement(Record):
    rates: list[Amount]  # samples a second in each lap, summed over the ranks
    first_batch_seconds: Amount
    cpu_ms_per_sample: Amount
    peak_memory_bytes: int
    read_bytes_per_sample: Amount  # read calls on files and pipes; mapped files do not count
    disk_bytes_per_sample: Amount  # bytes that the page cache lacked, whether mapped or read
    network_bytes_per_sample: Amount | None = None  # remote mode: all that the machine received
    page_cache: Literal["warm", "partly warm", "cold"] | None  # as measured; null in remote mode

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

    @property
    def ranks(self) -> int:
        return 2 if self.mode == "ranks" else 1


class Sweep(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    started: AwareDatetime
    harness_version: str
    smoke: bool
    seed: int
    lap_seconds: Amount
    system: System
    shared: str | None = None  # the cores and GPUs that other runs used at the same time
    loaders: list[Library]
    data: list[DataRecord]
    cells: list[Cell]
