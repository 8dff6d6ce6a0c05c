"""A session is one phase of a run, such as training: a worker that has imported the entry."""

import threading
from collections.abc import Sequence
from typing import Any

from dawnbench.config import requirements
from dawnbench.entry import devices
from dawnbench.referee.run import Run
from dawnbench.runtimes import Mount
from dawnbench.runtimes.channel import printable
from dawnbench.runtimes.worker import Worker
from dawnbench.system import UserError


class Session(Worker):
    def __init__(self, run: Run, role: str, stop: threading.Event | None = None) -> None:
        talks = role in ("training", "preparation") and not run.quiet
        super().__init__(run.inputs.environment, run.plan.settings, run.log_path(f"{role}.log"))
        self.shows_output, self.stop = talks, stop
        self.run = run
        self._names_the_framework = role == ("training" if run.plan.entry.trains else "inference")
        self.doing = f"starting for {role}"
        # Scoring and inference are one process on one GPU, however many trained.
        self._ranks = run.plan.ranks if role == "training" else 1
        self._gpus = run.plan.gpus if role == "training" else run.plan.gpus[:1]

    def failed(self, log_tail: tuple[str, ...]) -> None:
        self.run.log_tail = log_tail

    def launch(self, mounts: Sequence[Mount], limit: str, **options: Any) -> None:
        run, plan, locate = self.run, self.run.plan, self.environment.locate
        source = Mount("source", run.source)
        assets = {
            key: Mount(f"assets/{key}/{asset.path.name}", asset.path)
            for key, asset in run.inputs.assets.items()
        }
        given = [source, *assets.values(), *mounts]
        self.start("dawnbench.entry", given, limit, gpus=self._gpus, ranks=self._ranks, **options)
        self.send(
            {
                "source": locate(source),
                "functions": plan.entry.functions,
                "config": plan.config,
                "device": plan.device,
                "base": plan.entry.framework,
                "arrays": plan.task.reduce is not None,
                "assets": {key: locate(mount) for key, mount in assets.items()},
                "list_packages": not run.result.entry.packages,
            }
        )
        for _ in self.channels:
            self._take_greeting(self.expect("ready"))

    def _take_greeting(self, greeting: dict[str, Any]) -> None:
        if isinstance(packages := greeting.get("packages"), dict):
            listed = list(packages.items())[:2000]
            self.run.result.entry.packages = {
                printable(name[:200]): printable(f"{version!s:.200}") for name, version in listed
            }
            if flavour := self.environment.flavour:
                entry, pins = self.run.result.entry, self.run.plan.entry.base_pins(flavour)
                entry.changed_pins = requirements.changed(pins, entry.packages)
        self.take_report(greeting)

    def take_report(self, message: dict[str, Any]) -> None:
        """Record the entry's framework, and check that it sees its GPUs.

        This is repeated at `start` and after `load`, since an entry may import its framework late.
        """
        entry, listed = self.run.result.entry, message.get("frameworks")
        if self._names_the_framework and isinstance(listed, list):
            known = [name for name in listed if name in devices.FRAMEWORKS.values()]
            if not self.run.plan.entry.trains:  # it may well import PyTorch only to export
                known.sort(key=lambda name: name not in devices.ENGINES)
            entry.framework = known[0] if known else entry.base and "plain"
        if self._gpus and message.get("gpus") != len(self._gpus):
            raise UserError(
                f"The run asked for gpus={len(self._gpus)}, but the entry's process can use "
                f"{message.get('gpus') or 'none'!s:.20}. Run `dawnbench doctor`, or use device=cpu."
            )
