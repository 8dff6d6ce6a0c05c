"""The models of result.json and set.json. `make schema` writes their JSON Schemas."""

from collections import Counter
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from dawnbench.results.metrics import FRACTION, Direction, Metric, Target

PREDICTIONS = "predictions.json"
ROUND_TRIPS = "inference.json"
EVIDENCE = "audit.json"
ANSWERS = (PREDICTIONS, ROUND_TRIPS, EVIDENCE)
"""The files beside result.json that are published with it."""
RULES = 2
"""The version of the rules. The first had no audit."""

Status = Literal["reached", "missed", "failed", "interrupted"]
WarmedOn = Literal["the control run", "made-up data", "repeated items", "itself", "nothing"]
# The upper bounds are far above any real value. They keep sums and products of these finite.
Count = Annotated[int, Field(ge=0, le=10**18)]
Amount = Annotated[float, Field(ge=0, le=1e18)]
Quality = Annotated[float, Field(ge=-1e12, le=1e12)]
Fraction = Annotated[float, Field(ge=0, le=1)]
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


class AssetRecord(Record):
    name: str
    """A file, a Hugging Face model, or the entry whose checkpoint it is."""
    sha256: str
    """The hash of the file, or of the names and contents of a folder's files."""
    official: bool
    """The task allows it, and it came from a file with the published checksum."""
    revision: str | None = None
    """A Hugging Face model's commit."""
    run_id: str | None = None
    """The run whose checkpoint it is."""

    def __str__(self) -> str:
        version = self.revision or self.run_id
        return f"{self.name} ({version})" if version else self.name


class EntryRecord(Record):
    name: str
    framework: str | None = None
    """The framework that the entry imported to train, or else to serve. `plain` is none."""
    base: str | None = None
    """The base image that its Dockerfile names, such as `pytorch`."""
    source_hash: str | None = None
    """The hash of the snapshot: the entry without README and results, and the code it imports."""
    pins_hash: str | None = None
    """The hash of the base image's pinned requirements."""
    git_commit: str | None = None
    image_id: str | None = None
    base_image: str | None = None
    packages: dict[str, str] = {}
    changed_pins: dict[str, str] = {}
    """The packages of the base image that the entry has replaced, with their new versions."""
    overrides: list[str] = []
    """The overrides that turned the snapshot's YAML into `config`."""
    config: dict[str, Any] = {}
    seed: int | None = None
    assets: list[AssetRecord] = []


class TaskRecord(Record):
    name: str
    metric: str
    direction: Direction = "higher"
    """Which values of the metric are better."""
    unit: str = FRACTION
    target: Quality
    own_target: bool = False
    """The user set `target=` to another value than the task's."""
    data_fingerprint: str | None = None
    official_data: bool = False
    prepare_seconds: Amount | None = None
    """What repackaging the data took, once, off the clock."""

    @property
    def goal(self) -> Target:
        return Target(Metric(self.metric, self.direction, self.unit), self.target)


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
    """The names of the limits that are above what the rules allow."""
    shared: str | None = None
    """The cores and GPUs that other runs had at the same time, in words."""
    rescored_from: str | None = None
    """The run whose checkpoints and training times these are."""
    resumed_from: str | None = None
    """The run that this one resumed, from its last checkpoint and that checkpoint's time."""


class CurvePoint(Record):
    """A checkpoint: the entry's epoch, the host's clock, and the quality once it is scored."""

    epoch: Amount
    seconds: Amount
    quality: Quality | None = None
    other_scores: dict[str, Quality] = {}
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
    """The energy that the parts in `system.energy_of` used until the target was met."""
    load_seconds: Amount | None = None
    """The slowest `load` while scoring."""
    curve: list[CurvePoint] = []


class Preparation(Record):
    """What an inference-only entry's `prepare` took and wrote, off the clock."""

    seconds: Amount
    training_items: Count
    size_bytes: Count
    sha256: str
    cached: bool = False
    """An earlier run with the same inputs made the output, and these are its figures."""


class Repackaging(Record):
    """What converting the training split to a loader's format took and wrote, off the clock."""

    format: str
    seconds: Amount
    size_bytes: Count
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
    quality: Quality
    meets_target: bool
    """Latency and cost count only if this is true."""
    items: Count | None = None
    latency_ms: Latency | None = None
    floor_ms: Amount | None = None
    cost_usd_per_10k: Amount | None = None
    load_seconds: Amount | None = None


class Confirmation(Record):
    """One checkpoint, loaded by a fresh process and asked for the validation split in batches."""

    index: Count
    """The checkpoint's index in `training.curve`."""
    quality: Quality
    warmed_on: WarmedOn
    """Where the checkpoint that the process loaded first came from."""
    load_seconds: Amount
    answer_seconds: Amount
    floor_seconds: Amount
    """What an empty predictor takes."""


class Paired(Record):
    """Some items were answered twice. These are the qualities of the first and second answers."""

    items: Count
    before: Quality
    after: Quality
    unequal: Count
    """How many items got two answers that are not equally good."""


class Altered(Paired):
    margin: Fraction
    """The loss of quality that the task allows, beside what chance explains."""
    slower: Count
    """How many twins took over a tenth longer than their original."""
    faster: Count
    """How many originals took over a tenth longer than their twin."""


class Control(Record):
    """The run on a hundredth of the training items that came before a set."""

    seed: int
    distinct_items: Count
    ceiling: Quality
    quality: Quality | None = None
    """The quality of its best checkpoint."""
    wall_seconds: Amount | None = None
    error: str | None = None


class Audit(Record):
    confirmations: list[Confirmation] = []
    """In the order made. Each one before the last missed the target."""
    served: Paired | None = None
    """The answers in the confirmation's batches, against those to single items."""
    altered: Altered | None = None
    """The answers to single items, against those to slightly altered copies of them."""
    control: Control | None = None
    left_out: list[Literal["altered items", "control run"]] = []
    """The checks for which the task has no hook."""


class GpuRecord(Record):
    name: str
    memory_bytes: Count | None = None
    used: bool = True


class Price(Record):
    """An on-demand price. Costs rank only at the price in conf/instance."""

    usd_per_hour: Amount
    source: str | None = None
    as_of: date | None = None


class Usage(Record):
    """Sampled while training; null where the machine does not report it."""

    peak_memory_bytes: Count | None = None
    cpu_percent: Amount | None = None
    """The mean use of the CPU, where 100 is one core."""
    peak_gpu_memory_bytes: Count | None = None
    gpu_percent: Amount | None = None


class System(Record):
    cpu: str | None = None
    cores: Count | None = None
    """The number of logical processors that the run could use."""
    vcpus: Count | None = None
    """The number of logical processors that the machine has."""
    cpu_quota: Amount | None = None
    """A cgroup's limit on the harness's CPU time, in cores."""
    memory_bytes: Count | None = None
    os: str | None = None
    gpus: list[GpuRecord] = []
    driver: str | None = None
    device: Literal["cpu", "cuda"] | None = None
    devices: Count = 1
    """The GPUs that trained, or their stand-ins on the CPU."""
    ranks: Count = 1
    """The processes that trained together."""
    runtime: str | None = None
    runtime_version: str | None = None
    instance: str | None = None
    price: Price | None = None
    usage: Usage = Field(default_factory=Usage)
    energy_of: list[Literal["cpu", "gpu"]] = []
    other_gpu_processes: Count | None = None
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
    """The standing of this run by itself, when it was made."""
    conditions: Conditions = Field(default_factory=Conditions)
    entry: EntryRecord
    task: TaskRecord
    training: Training | None = None
    preparation: Preparation | None = None
    repackaging: Repackaging | None = None
    inference: Inference | None = None
    audit: Audit | None = None
    system: System = Field(default_factory=System)
    self_reported: SelfReport | None = None

    @model_validator(mode="after")
    def _check_and_upgrade(self) -> "Result":
        curve, metric = self.training.curve if self.training else [], self.task.goal.metric
        values = {f"training.curve.{n}.quality": point.quality for n, point in enumerate(curve)}
        values["inference.quality"] = self.inference.quality if self.inference else None
        for key, value in (values | {"task.target": self.task.target}).items():
            if not metric.allows(value or 0):
                raise ValueError(f"{key}: {value} is not a {metric.unit} from 0 to 1")
        if "own_target" not in self.task.model_fields_set:  # before 0.4, only the reason said so
            reasons = " ".join(self.unranked_because)
            self.task.own_target = "the target is not the task's" in reasons
        if "base" not in self.entry.model_fields_set and not self.self_reported:
            self.entry.base = self.entry.framework  # which named the base before 0.4
        return self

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
    """The list is fixed before the first run, so that no run can be dropped."""
    status: Literal["valid", "provisional", "void", "interrupted"]
    figures: Figures = Field(default_factory=Figures)
    ranked: bool | None = None
    """Null in a set that was made before the audit."""
    unranked_because: list[str] = []
