"""Filling a cache that several dawnbench processes share. `paths.cache` says where it is."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dawnbench.system import console
from dawnbench.system.errors import UserError
from dawnbench.system.files import DISK_FULL, read_json, write_text


def ensure(
    path: Path, action: str, is_ready: Callable[[], object], fill: Callable[[], object]
) -> None:
    """Call `fill` under the lock of `path`, unless `is_ready()` says that there is no need.

    If two runs need the same download, one fetches it while the other waits and then finds it
    ready. `action`, such as "download train.json", is for the error message if the disk fails.
    """
    if not is_ready():
        with locked(path, action):
            if not is_ready():
                fill()


@contextmanager
def locked(path: Path, action: str) -> Iterator[None]:
    """Lock a path in the cache, and delete any drafts of it or in it that a kill left behind."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with disk_errors(action):
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            console.say(f"Waiting for another dawnbench, which is preparing {path.name}")
            held = lock.acquire()
        with held:
            prefix, beside = f".draft-{path.name}", path.parent.glob(".draft-*")
            own = (draft for draft in beside if draft.name.rpartition("-")[0] == prefix)
            for draft in (*own, *path.glob(".draft-*")):
                shutil.rmtree(draft, ignore_errors=True)
            yield


@contextmanager
def disk_errors(action: str) -> Iterator[None]:
    """Turn an OSError into "Cannot ACTION: ...", with advice if the disk is full."""
    try:
        yield
    except OSError as error:
        advice = " Free some space, or move the cache with DAWNBENCH_HOME."
        full = error.errno in DISK_FULL
        raise UserError(f"Cannot {action}: {error}.{advice if full else ''}") from None


def record_sources(path: Path, sources: dict[str, Path]) -> None:
    """Remember the files that `path` was made from, so that it can be made again if damaged."""
    text = json.dumps({key: str(source.absolute()) for key, source in sources.items()})
    write_text(path.with_name(f".{path.name}.origin"), text)


def sources(path: Path) -> dict[str, Path] | None:
    with suppress(UserError):
        recorded = read_json(path.with_name(f".{path.name}.origin"))
        return {key: Path(source) for key, source in recorded.items()}
    return None
