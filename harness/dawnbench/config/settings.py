"""The harness's own settings, such as `runs=5`. conf/config.yaml says what each one means."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat

from dawnbench.system import paths


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it takes a number")
    return value


def _not_in_the_future(day: date) -> date:
    if day > date.today():
        raise ValueError("it is in the future; give the day on which you read the price")
    return day


Number = Annotated[FiniteFloat, Field(ge=-1e12, le=1e12), BeforeValidator(_not_a_flag)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, Field(ge=0, strict=True)]
UserPath = Annotated[Path, BeforeValidator(lambda value: paths.from_user(str(value)))]


class RuntimeSettings(BaseModel, extra="forbid", frozen=True):
    name: Literal["auto", "docker", "local"]
    flavour: Literal["cpu", "cuda", "cuda12"] | None
    base_image: str | None
    python: UserPath | None


class Limits(BaseModel, extra="forbid", frozen=True):
    setup_seconds: Positive
    load_seconds: Positive
    answer_seconds: Positive
    memory_gib: Positive | None
    processes: Annotated[int, Field(gt=0)]
    log_mib: Positive
    disk_gib: Positive


class Profiler(BaseModel, extra="forbid", frozen=True):
    """conf/profiler/framework.yaml says what each key means."""

    name: Annotated[str, Field(pattern=r"^\w[\w-]*$")]
    skip: Count
    steps: Annotated[Count, Field(ge=1, le=1000)]
    stop: bool
    command: list[str]
    install: str | None


class Settings(BaseModel, extra="forbid", frozen=True):
    """conf/config.yaml says what each key means."""

    runtime: RuntimeSettings
    profiler: Profiler | None = None
    device: Literal["auto", "cpu", "cuda"]
    gpus: Count | list[Count] | None
    runs: Annotated[Count, Field(ge=1, le=1000)]
    seed: Annotated[Count, Field(lt=2**31)] | None
    smoke: bool
    smoke_first: bool
    audit: bool
    watch: bool
    debug: bool
    target: Number | None
    time_limit: Positive | None
    checkpoint: UserPath | None
    resume: UserPath | None
    output: UserPath
    price_per_hour: Positive | None
    price_source: str | None
    price_date: Annotated[date, AfterValidator(_not_in_the_future)] | None
    limits: Limits

    @property
    def device_count(self) -> int:
        """How many GPUs the run trains on. With device=cpu, CPU processes stand in for them."""
        return (len(set(self.gpus)) if isinstance(self.gpus, list) else self.gpus) or 1


_BLOCKS: dict[str, Any] = {"runtime": RuntimeSettings, "profiler": Profiler, "limits": Limits}
KEYS = [*Settings.model_fields, *(f"{b}.{key}" for b in _BLOCKS for key in _BLOCKS[b].model_fields)]
