"""One phase of a run: the entry's process, and what it is told first."""

import threading
from collections.abc import Sequence
from typing import Any

from dawnbench.errors import UserError
from dawnbench.referee.channel import printable
from dawnbench.referee.conversation import Conversation
from dawnbench.referee.run import Run
from dawnbench.runtimes import Mount


class Session(Conversation):
    def __init__(self, run: Run, role: str, stop: threading.Event | None = None) -> None:
        talks = role in ("training", "preparation") and not run.quiet
        log = run.log_path(f"{role}.log")
        super().__init__(
            run.environment, run.plan.settings, log, "lines" if talks else "nothing", stop
        )
        self.run = run
        self.doing = f"starting for {role}"
        # Scoring and inference are one process on one GPU, however many trained.
        self._ranks = run.plan.ranks if role == "training" else 1
        self._cards = run.plan.cards if role == "training" else run.plan.cards[:1]

    def failed(self, log_tail: tuple[str, ...]) -> None:
        self.run.log_tail = log_tail

    def launch(self, mounts: Sequence[Mount], limit: str, wrapper: Sequence[str] = ()) -> None:
        """Start the process and have it import the entry, under the named limit."""
        run, plan, locate = self.run, self.run.plan, self.environment.locate
        source = Mount("source", run.source)
        assets = {
            key: Mount(f"assets/{key}/{held.path.name}", held.path)
            for key, held in run.assets.items()
        }
        given = [source, *assets.values(), *mounts]
        self.start(
            "dawnbench.entry", given, limit, cards=self._cards, ranks=self._ranks, wrapper=wrapper
        )
        self.send(
            {
                "source": locate(source),
                "functions": plan.entry.functions,
                "config": plan.config,
                "device": plan.device,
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
        self.confirm_gpu(greeting)

    def confirm_gpu(self, message: dict[str, Any]) -> None:
        """Asked again at `start` and after `load`, since the framework may be imported late."""
        if self._cards and message.get("gpus") != len(self._cards):
            raise UserError(
                f"The run asked for gpus={len(self._cards)}, but the entry's process can use "
                f"{message.get('gpus') or 'none'!s:.20}. Run `dawnbench doctor`, or use device=cpu."
            )
