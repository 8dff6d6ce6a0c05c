"""Converting a training split to a loader's own format, once and off the clock."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dawnbench.config import entries
from dawnbench.config.settings import Settings
from dawnbench.loaders.adapters import Loader
from dawnbench.machine.nvidia import Gpu
from dawnbench.referee import checkpoints
from dawnbench.results.schema import Repackaging
from dawnbench.runtimes import Environment, Mount
from dawnbench.runtimes.worker import Worker
from dawnbench.system import EntryError, console, paths, seals
from dawnbench.system.files import digest

MAX_SECONDS = 24 * 3600
WORKER = "dawnbench.loaders.worker"


class Declined(Exception):
    """A loader with an optional format has made no copy, and will read the split as it is."""


@dataclass
class Installed:
    """A loader in an environment of its own, where no entry's code or pins can reach it."""

    loader: Loader
    environment: Environment
    settings: Settings
    log: Path
    version: str | None = None
    """The version of the loader's library. It is known once a process has started."""

    @contextmanager
    def started(
        self,
        split: Path,
        mounts: Sequence[Mount] = (),
        gpus: Sequence[Gpu] = (),
        ranks: int = 1,
        remote: Mapping[str, str] | None = None,
    ) -> Iterator[Worker]:
        """Start a process that imports the adapter. `remote` gives it variables and a network."""
        description, locate = self.loader.description, self.environment.locate
        with Worker(self.environment, self.settings, self.log) as process:
            process.who = description.title
            source, data = process.mount("source"), Mount("split", split)
            entries.write_tree(self.loader.entry.files, source.path)
            process.start(
                f"{WORKER}.loading",
                [source, data, *mounts],
                "load_seconds",
                packages=[WORKER],
                gpus=gpus,
                ranks=ranks,
                variables={**description.variables, **(remote or {})},
                network=remote is not None,
            )
            places = {"source": locate(source), "split": locate(data)}
            process.send(places | {"name": description.name, "ranks": ranks})
            for _ in range(ranks):
                match process.expect("ready"):
                    case {"packages": dict(listed)} if description.package in listed:
                        self.version = f"{listed[description.package]!s:.40}"
            yield process

    def repackaged(self, split: Path, identity: str) -> tuple[Path, Repackaging]:
        """Return the converted split from the cache, converting it first if it is not there."""
        key = digest(self.loader.converter_hash, identity)[:24]
        home = paths.cache("repackaged") / f"{self.loader.name}-{key}"
        out, facts = seals.ensure_output(home, lambda out: self.convert(split, out))
        return out, Repackaging(**facts)

    def convert(self, split: Path, folder: Path) -> Repackaging:
        out = Mount("out", folder, writable=True)
        out.path.mkdir()
        name = str(self.loader.description.format)
        with (
            console.activity(f"Repackaging the data as {name}, off the clock") as activity,
            self.started(split, [out]) as process,
        ):
            process.doing, process.on_tick = "converting", activity.update
            began = time.monotonic()
            process.set_deadline(began + MAX_SECONDS, f"took over {MAX_SECONDS // 3600} hours")
            process.send({"op": "convert", "out": self.environment.locate(out)})
            declined = process.expect("converted").get("declined")
            seconds = time.monotonic() - began
            process.finish()
        checkpoints.reclaim(out.path)
        if self.loader.description.convert_optional and declined:
            console.say(f"The loader reads the data as it is, more slowly: {declined:.200}.")
            raise Declined
        return Repackaging(format=name, seconds=seconds, size_bytes=size_of(out.path))


def size_of(folder: Path) -> int:
    """Add up the sizes of a folder's files in bytes. A link or a special file is an error."""
    total = 0
    for path in folder.rglob("*"):
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise EntryError(f"A converter left '{path.name}', which is no plain file")
        total += path.stat().st_size if path.is_file() else 0
    return total
