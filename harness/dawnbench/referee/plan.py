"""What is decided before a run starts. run/planning.py makes these, and the referee reads them."""

from dataclasses import dataclass, replace
from typing import Any

from dawnbench.config.entries import Entry
from dawnbench.config.overrides import Overrides
from dawnbench.config.settings import Settings
from dawnbench.machine.nvidia import Gpu
from dawnbench.results import figures
from dawnbench.results.metrics import Target
from dawnbench.results.schema import Price, Result
from dawnbench.runtimes import Runtime
from dawnbench.tasks import Task
from dawnbench.tasks.assets import AssetSpec

SMOKE_TIME_LIMIT = 120
TRAINING_ITEMS = 512


@dataclass(frozen=True)
class RunConfig:
    """The part of a plan that follows from files and overrides, whatever the machine."""

    entry: Entry
    overrides: Overrides
    settings: Settings
    config: dict[str, Any]  # the entry's own config, which it sees as `run.config`
    task: Task
    assets: dict[str, AssetSpec]
    price: Price | None

    @property
    def ranks(self) -> int:
        """PyTorch trains in a process for each GPU. Any other entry gets them all in one."""
        return self.settings.device_count if self.entry.framework == "pytorch" else 1

    @property
    def watched(self) -> bool:
        return self.settings.watch or self.settings.debug

    @property
    def target(self) -> Target:
        own = self.settings.target
        return Target(self.task.metric, self.task.rules.target if own is None else own)

    @property
    def time_limit(self) -> float:
        """With debug=true there is in effect no limit, since a debugger may pause the entry."""
        default = SMOKE_TIME_LIMIT if self.settings.smoke else self.task.rules.time_limit
        return self.settings.time_limit or (1e9 if self.settings.debug else default)

    @property
    def training_items(self) -> Any:
        return self.config.get("training_items", TRAINING_ITEMS)


@dataclass(frozen=True)
class Plan(RunConfig):
    """A config that is bound to this machine."""

    gpus: list[Gpu]
    flavour: str | None
    """The file of docker/pins that suits the framework and the GPUs, such as pytorch-cuda."""
    runtime: Runtime
    why_local: str | None  # why Docker cannot be used, if the run fell back to the local runtime
    previous: Result | None  # the run that `checkpoint=` or `resume=` names

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def audited(self) -> bool:
        """Smoke runs are not audited, and nor are watched or profiled ones, whose times are off."""
        settings = self.settings
        if self.previous and not self.previous.audit:  # it kept no checkpoint for a steady curve
            return False
        return settings.audit and not (settings.smoke or self.watched or settings.profiler)

    def has_control_run(self, official_data: bool) -> bool:
        """Only a set that is large enough to rank has one, and only on the official data."""
        can = self.audited and self.entry.trains and bool(self.task.rules.audit.thin)
        return can and official_data and self.settings.runs >= figures.SMALLEST_SET

    def from_scratch(self, time_limit: float) -> "Plan":
        """The same entry and config, trained from the start and unwatched."""
        changes = {"watch": False, "checkpoint": None, "resume": None, "time_limit": time_limit}
        return replace(self, settings=self.settings.model_copy(update=changes), previous=None)
