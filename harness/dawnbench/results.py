"""The result file: its model, from which the JSON Schema is made, and reading and writing it."""

import json
import os
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from dawnbench.errors import UserError, explain
from dawnbench.files import read_json, write_text

PREDICTIONS = "predictions.json"
ROUND_TRIPS = "inference.json"
EVIDENCE = "audit.json"
ANSWERS = (PREDICTIONS, ROUND_TRIPS, EVIDENCE)
"""The files beside result.json that are published with it."""
RULES = 2
"""The version of the rules. The first had no audit."""
# How the reason begins in `unranked_because` when a run was given a target of its own.
OTHER_TARGET = "the target is not the task's"

Status = Literal["reached", "missed", "failed", "interrupted"]
WarmedOn = Literal["the control run", "made-up data", "repeated items", "itself", "nothing"]
Count = Annotated[int, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]
# One component of a path on any system: never `..`, a separator or an option.
FolderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Asset(Record):
    name: str
    """A file, a Hugging Face model, or the entry whose checkpoint it is."""
    sha256: str
    """Of the file, or of the names and contents of a folder's files."""
    official: bool
    """The task allows it, and it came from a file with the published checksum."""
    revision: str | None = None
    """A Hugging Face model's commit."""
    run_id: str | None = None
    """The run whose checkpoint it is."""

    def __str__(self) -> str:
        version = self.revision or self.run_id
        return f"{self.name} ({version})" if version else self.name


class Entry(Record):
    name: str
    framework: str | None = None
    source_hash: str | None = None
    """Covers the snapshot in source/: the entry without README and results, and shared code."""
    pins_hash: str | None = None
    """Covers the base image's pinned requirements, kept in pins/."""
    git_commit: str | None = None
    image_id: str | None = None
    base_image: str | None = None
    packages: dict[str, str] = {}
    overrides: list[str] = []
    """The overrides that turned the snapshot's YAML into `config`."""
    config: dict[str, Any] = {}
    seed: int | None = None
    assets: list[Asset] = []


class Task(Record):
    name: str
    metric: str
    target: Fraction
    data_fingerprint: str | None = None
    official_data: bool = False
    prepare_seconds: Amount | None = None
    """What repackaging the data took, once, off the clock."""


class Conditions(Record):
    """How the run was made. With `task`, `entry.assets` and `system`, this decides `ranked`."""

    isolated: bool = False
    smoke: bool = False
    watched: bool = False
    profiled: bool = False
    referee_seed: bool = False
    time_limit: Amount | None = None
    limits: dict[str, Amount | None] = {}
    """All of the settings' `limits`, and the task's batch size and caps on checkpoints."""
    raised_limits: list[str] = []
    """Those that are above what the rules allow."""
    shared: str | None = None
    """The cores and GPUs that other runs had at the same time, in words."""
    rescored_from: str | None = None
    """The run whose checkpoints and training times these are."""
    resumed_from: str | None = None
    """The run from whose last checkpoint, and that checkpoint's time, this one went on."""


class Point(Record):
    """A checkpoint: the entry's epoch, the host's clock, and the quality once it is scored."""

    epoch: Amount
    seconds: Amount
    quality: Fraction | None = None
    other_scores: dict[str, Fraction] = {}
    """What the task measures beside its metric, such as top-1 beside top-5."""
    energy_joules: Amount | None = None


class Training(Record):
    seconds_to_target: Amount | None = None
    """The counting checkpoint's time, and `added_seconds`."""
    added_seconds: Amount | None = None
    """What the confirmation took beyond its floor and a tenth of the checkpoint's time."""
    setup_seconds: Amount | None = None
    wall_seconds: Amount | None = None
    """The clock when training ended, which may be after the target was met."""
    cost_usd: Amount | None = None
    """The price of `seconds_to_target`."""
    energy_joules: Amount | None = None
    """Used by `system.energy_of` until the target was met."""
    load_seconds: Amount | None = None
    """The slowest `load` while scoring."""
    curve: list[Point] = []


class Preparation(Record):
    """What an inference-only entry's `prepare` took and wrote, off the clock."""

    seconds: Amount
    training_items: int
    size_bytes: int
    sha256: str
    cached: bool = False
    """An earlier run with the same inputs made the output, and these are its figures."""


class Repackaging(Record):
    """What converting the training split to a loader's format took and wrote, off the clock."""

    format: str
    seconds: Amount
    size_bytes: int
    cached: bool = False
    """An earlier run made the files, and these are its figures."""


class Latency(Record):
    mean: Amount
    """The figure that counts: the larger of `mean_all` and `mean_first`."""
    p50: Amount | None = None
    p90: Amount | None = None
    p99: Amount | None = None
    mean_all: Amount | None = None
    mean_first: Amount | None = None
    """Where items share a passage, the mean over the first item of each."""


class Inference(Record):
    quality: Fraction
    meets_target: bool
    """Latency and cost count only if this is true."""
    items: int | None = None
    latency_ms: Latency | None = None
    floor_ms: Amount | None = None
    cost_usd_per_10k: Amount | None = None
    load_seconds: Amount | None = None


class Confirmation(Record):
    """One checkpoint, loaded by a fresh process and asked for the validation split in batches."""

    index: Count
    """In `training.curve`."""
    quality: Fraction
    warmed_on: WarmedOn
    """Where the checkpoint that the process loaded first came from."""
    load_seconds: Amount
    answer_seconds: Amount
    floor_seconds: Amount
    """What an empty predictor takes."""


class Paired(Record):
    """The quality of two answers to each of some items."""

    items: Count
    before: Fraction
    after: Fraction
    unequal: Count
    """The items whose two answers are not equally good."""


class Altered(Paired):
    margin: Fraction
    """The loss of quality that the task allows, beside what chance explains."""
    slower: Count
    """The items whose altered twin took over a tenth longer."""
    faster: Count
    """The items that took over a tenth longer than their twin."""


class Control(Record):
    """The run on a hundredth of the training items that came before a set."""

    seed: int
    distinct_items: Count
    ceiling: Fraction
    quality: Fraction | None = None
    """Of its best checkpoint."""
    wall_seconds: Amount | None = None
    error: str | None = None


class Audit(Record):
    confirmations: list[Confirmation] = []
    """All but the last missed the target."""
    served: Paired | None = None
    """In the confirmation's batches, and then as single items."""
    altered: Altered | None = None
    """Single items as they are, and slightly changed."""
    control: Control | None = None
    left_out: list[Literal["altered items", "control run"]] = []
    """The checks for which the task has no hook."""


class Gpu(Record):
    name: str
    memory_bytes: int | None = None
    used: bool = True


class Price(Record):
    """An on-demand price. Costs rank only at the price in conf/instance."""

    usd_per_hour: Amount
    source: str | None = None
    as_of: date | None = None


class Usage(Record):
    """Sampled while training; null where the machine does not report it."""

    peak_memory_bytes: int | None = None
    cpu_percent: Amount | None = None
    """The mean; 100 is one core."""
    peak_gpu_memory_bytes: int | None = None
    gpu_percent: Amount | None = None


class System(Record):
    cpu: str | None = None
    cores: int | None = None
    """Those that the run could use."""
    vcpus: int | None = None
    """All that the machine has."""
    cpu_quota: Amount | None = None
    """The cores' worth of time to which a cgroup held the harness."""
    memory_bytes: int | None = None
    os: str | None = None
    gpus: list[Gpu] = []
    driver: str | None = None
    device: Literal["cpu", "cuda"] | None = None
    devices: int = 1
    """The GPUs that trained, or their stand-ins on the CPU."""
    ranks: int = 1
    """The processes that trained together."""
    runtime: str | None = None
    runtime_version: str | None = None
    instance: str | None = None
    price: Price | None = None
    usage: Usage = Field(default_factory=Usage)
    energy_of: list[Literal["cpu", "gpu"]] = []
    other_gpu_processes: int | None = None
    """The most processes, other than the entry's, that were seen on its GPUs at once."""


class SelfReport(Record):
    """What an imported DAWNBench submission says of itself. No referee saw the run."""

    author: str
    author_email: str
    model: str
    hardware: str
    code_url: str | None = None
    extra: dict[str, Any] = {}
    """All else that the submission held, so that exporting it loses nothing."""


class Member(Record):
    run_id: FolderName
    seed: int


class Result(Record):
    """One run of one entry."""

    schema_: Literal[1] = Field(1, alias="schema")
    run_id: FolderName
    set_id: FolderName | None = None
    set_runs: list[Member] = []
    """All the runs that were planned for its set."""
    started: AwareDatetime
    harness_version: str | None = None
    rules: int = 1
    """The version of the rules. A result of version 1 was made before the audit."""
    status: Status
    """`interrupted` until the run ends, so that a run that was killed says so."""
    error: str | None = None
    ranked: bool
    """The run kept to its rules, so a set of such runs can rank. Alone it is provisional."""
    unranked_because: list[str]
    standing: Literal["provisional", "unranked"] | None = None
    """Of this run by itself, when it was made."""
    conditions: Conditions = Field(default_factory=Conditions)
    entry: Entry
    task: Task
    training: Training | None = None
    preparation: Preparation | None = None
    repackaging: Repackaging | None = None
    inference: Inference | None = None
    audit: Audit | None = None
    system: System = Field(default_factory=System)
    self_reported: SelfReport | None = None

    @property
    def hardware(self) -> str:
        """The machine in a few words, such as `1 x Tesla T4 (g4dn.xlarge)`."""
        if self.self_reported:
            return self.self_reported.hardware
        system = self.system
        used = Counter(gpu.name for gpu in system.gpus if gpu.used and system.device != "cpu")
        cpu = [system.cpu or "unknown CPU", *([f"{system.cores} cores"] if system.cores else [])]
        parts = [f"{count} x {name}" for name, count in used.items()] or cpu
        return ", ".join(parts) + (f" ({system.instance})" if system.instance else "")


class RoundTrips(Record):
    """The latency pass, item by item in the order asked."""

    ids: list[str]
    predictions: list[Any]
    nanoseconds: list[Annotated[int, Field(gt=0, lt=2**63)]]
    first: list[bool] | None


class Evidence(Record):
    """The answers behind a result's `audit`. Lists are in the order of the sorted ids."""

    confirmed: list[Any] | None = None
    altered: RoundTrips | None = None
    control: list[Any] | None = None


class Figures(Record):
    """The four figures. Each is null where it is unknown or does not count."""

    train_seconds: Amount | None = None
    train_cost_usd: Amount | None = None
    latency_ms: Amount | None = None
    cost_usd_per_10k: Amount | None = None


class RunSet(Record):
    """Several runs of one entry. Their folders stand beside the set's."""

    schema_: Literal[1] = Field(1, alias="schema")
    set_id: FolderName
    entry: str
    task: str
    runs: list[Member]
    """Fixed before the first run, so that none can be dropped."""
    status: Literal["valid", "provisional", "void", "interrupted"]
    figures: Figures = Field(default_factory=Figures)
    ranked: bool | None = None
    """Null in a set that was made before the audit."""
    unranked_because: list[str] = []


R = TypeVar("R", Result, RunSet)


def read(kind: type[R], path: Path) -> R:
    content = read_json(path)
    if not isinstance(content, dict) or "schema" not in content:
        raise UserError(f"{path} is not a dawnbench file: it has no 'schema'.")
    if content["schema"] != 1:
        raise UserError(f"{path} has schema {content['schema']!r}; this dawnbench reads schema 1.")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise UserError(f"{path} does not fit the schema: {explain(error)}.") from None


def write(record: Result | RunSet, path: Path) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def checkpoint_folder(run_folder: Path, index: int) -> Path:
    return run_folder / "checkpoints" / f"{index + 1:03}"


def member_folders(path: Path, run_set: RunSet) -> list[Path]:
    """Where the runs of the set.json at `path` belong."""
    return [path.resolve().parent.with_name(member.run_id) for member in run_set.runs]


def search(folder: Path, name: str = "result.json") -> list[Path]:
    """Every file of that name under a folder, leaving out what entries wrote inside a run.

    A set's runs stand beside its folder, so naming the set finds their results too.
    """
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    listing = folder / "set.json" if folder.is_dir() else folder
    if name == "result.json" and listing.name == "set.json" and listing.exists():
        members = member_folders(listing, read(RunSet, listing))
        return [member / name for member in members if (member / name).exists()]
    if not folder.is_dir():
        return [folder] if folder.name == name else []
    found = []
    for parent, folders, files in os.walk(folder):
        if name in files:
            found.append(Path(parent, name))
        folders[:] = [] if "result.json" in files else sorted(f for f in folders if f[0] != ".")
    return found


def json_schema(kind: type[R]) -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(schema | kind.model_json_schema(), indent=2) + "\n"
