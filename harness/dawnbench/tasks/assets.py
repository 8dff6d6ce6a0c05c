"""An entry's assets, such as word vectors. The host fetches them and mounts them read-only."""

import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from dawnbench.data import archives, downloads, glove, hub
from dawnbench.data.downloads import Download
from dawnbench.results.schema import AssetRecord
from dawnbench.system import UserError, cache, console, paths, seals, unknown, validated
from dawnbench.system.files import checksum, checksum_folder, digest, drafts, read_json, write_text
from dawnbench.tasks import Task, datasets, trained


@dataclass(frozen=True)
class FileAsset:
    """A single file. If the task lists it, it is `allowed`; otherwise the entry gave its URL."""

    name: str
    download: Download
    allowed: bool

    @property
    def pointer(self) -> Path:
        """The file that holds the record of the copy in use."""
        return paths.cache("assets") / f"{self.download.path.parent.name}-{self.name}.json"


class PathAsset(BaseModel, extra="forbid", frozen=True):
    """A file or folder of the user's. A result records its hash, and not where it was."""

    path: str

    def locate(self) -> Path:
        if not (found := paths.from_user(self.path)).exists():
            raise UserError(f"There is no file or folder {self.path}, which an asset names.")
        return found

    def sha256(self) -> str:
        return _checksum(self.locate().resolve())


AssetSpec = FileAsset | PathAsset | hub.HubAsset | trained.CheckpointAsset


@dataclass(frozen=True)
class CachedAsset:
    path: Path
    record: AssetRecord


def allowed(task: Task) -> dict[str, FileAsset]:
    return {
        name: FileAsset(name, download, allowed=True)
        for download in task.rules.assets
        for name in download.members or [download.file]
    }


def parse(config: dict[str, Any], task: Task) -> dict[str, AssetSpec]:
    """Parse the `assets` block of an entry's config, skipping the keys that are null."""
    block = config.get("assets") or {}
    if not isinstance(block, dict) or not all(re.fullmatch(r"\w[\w-]*", str(k)) for k in block):
        raise UserError("`assets` in config.yaml must hold lines of `key: file`, with plain keys.")
    return {str(key): _parse(key, value, task) for key, value in block.items() if value is not None}


def _parse(key: str, value: Any, task: Task) -> AssetSpec:
    problem = f"The asset '{key}' is wrong."
    if isinstance(value, dict) and "huggingface" in value:
        return validated(hub.HubAsset, value, problem)
    if isinstance(value, dict) and "path" in value:
        return validated(PathAsset, value, problem)
    if isinstance(value, dict) and "entry" in value:
        return validated(trained.CheckpointAsset, value, problem)
    if isinstance(value, str) and (known := allowed(task)):
        if value not in known:
            raise unknown(f"{task.name} asset", value, known)
        return known[value]
    if not isinstance(value, dict) or set(value) != {"url", "sha256"}:
        raise UserError(
            f"The asset '{key}' needs `url` and `sha256`, and nothing else; "
            "or `huggingface` and `revision`; or `entry`; or `path`."
        )
    url = str(value["url"])
    name = Path(urlsplit(url).path).name
    given = {"file": name, "urls": [url], "checksums": [f"sha256:{value['sha256']}"]}
    download = validated(Download, given, problem)
    if any(download.checksums[0] in data.checksums for data in task.rules.downloads):
        raise UserError(f"The asset '{key}' is the task's own data, which no entry may be given.")
    return FileAsset(name, download, allowed=False)


def expected(asset: AssetSpec) -> AssetRecord:
    """Return as much of an asset's record as is known without fetching the asset."""
    pending = partial(AssetRecord, sha256="", official=False)
    if isinstance(asset, hub.HubAsset):
        return pending(name=asset.huggingface, revision=asset.revision)
    if isinstance(asset, trained.CheckpointAsset):
        return pending(name=asset.entry)
    if isinstance(asset, PathAsset):
        return pending(name=Path(asset.path).name)
    copy = cached(asset)
    return copy.record if copy else pending(name=asset.name, official=asset.allowed)


def cached(asset: FileAsset) -> CachedAsset | None:
    """Look up the copy in use without checking it. To read the file, call `obtain`."""
    with suppress(UserError, ValidationError):
        record = AssetRecord.model_validate(read_json(asset.pointer))
        return CachedAsset(paths.cache("assets") / record.sha256 / asset.name, record)
    return None


def obtain(asset: FileAsset, task: Task) -> CachedAsset:
    """Return the copy in use, checked and repaired. If there is none, download the asset."""
    if not (copy := cached(asset)):
        return fetch(asset, task)
    _verify(copy.path.parent, f"mend {asset.name}")
    if copy.path.exists():
        return copy
    console.say(f"{seals.describe(copy.path.parent, [Path(asset.name)])}.", "yellow")
    if source := (cache.sources(asset.pointer) or {}).get(asset.name):
        with suppress(UserError, OSError):
            if _copy_in(asset, source) == copy:
                return copy
    if copy.record.official or not asset.allowed:
        return fetch(asset, task)
    raise UserError(
        f"The file that {asset.name} was taken from is not at hand as it was. "
        f"Run `{datasets.supply_command(task)}` or `dawnbench data {task.name} --official`."
    )


def fetch(asset: FileAsset, task: Task) -> CachedAsset:
    command = datasets.supply_command(task) + ("" if asset.allowed else " --entry ENTRY")
    return _import(asset, downloads.fetch(asset.download, command, asset.allowed))


def from_hub(model: hub.HubAsset) -> CachedAsset:
    folder, sha256 = hub.fetch(model)
    return CachedAsset(folder, expected(model).model_copy(update={"sha256": sha256}))


def from_run(found: trained.RunCheckpoint) -> CachedAsset:
    run, sha256 = found.result, checksum_folder(found.checkpoint)
    record = AssetRecord(name=run.entry.name, sha256=sha256, official=False, run_id=run.run_id)
    return _copy_of(found.checkpoint, record)


def from_path(asset: PathAsset) -> CachedAsset:
    return _copy_of(asset.locate(), expected(asset).model_copy(update={"sha256": asset.sha256()}))


def _copy_of(source: Path, record: AssetRecord) -> CachedAsset:
    """Copy a file or folder into the cache, so that an entry cannot change the original."""
    name = source.resolve().name if source.is_dir() else source.name

    def fill(draft: Path) -> None:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, draft / name)
        if _checksum(draft / name) != record.sha256:
            raise UserError(f"{source} has changed since this command began.")

    seals.ensure(folder := paths.cache("assets") / f"run-{digest(name, record.sha256)[:16]}", fill)
    return CachedAsset(folder / name, record)


def _checksum(path: Path) -> str:
    return checksum(path) if path.is_file() else checksum_folder(path)


def supply(asset: FileAsset, found: dict[str, Path]) -> CachedAsset | None:
    """Import an asset from the user's files, preferring the published archive to a loose file."""
    source, wanted = found.get(asset.download.file), asset.download.members
    if source and wanted:  # people repack the archive with only the files that they use
        with archives.open_zip(source) as members:
            names = {path.name for path, _ in members}
        if names.isdisjoint(wanted):
            raise UserError(f"{source} holds none of {', '.join(wanted)}.")
        source = source if asset.name in names else None
    source = source or found.get(asset.name)
    return _import(asset, source) if source else None


def stand_in(asset: FileAsset, task: Task) -> CachedAsset:
    """Return the asset for a smoke run: a tiny fake if the task lists it, or else the real one."""
    if not asset.allowed:
        return obtain(asset, task)
    return _store(asset, lambda path: task.stand_in(asset.name, path), official=False)


def _import(asset: FileAsset, source: Path) -> CachedAsset:
    stored = _copy_in(asset, source)
    cache.record_sources(asset.pointer, {asset.name: source})
    write_text(asset.pointer, stored.record.model_dump_json(exclude_none=True))
    return stored


def _copy_in(asset: FileAsset, source: Path) -> CachedAsset:
    published = source.name == asset.download.file and asset.download.matches(source)
    if not (published or asset.allowed):
        raise UserError(f"{source} does not have the sha256 that the entry's config gives for it.")

    def copy(path: Path) -> None:
        with ExitStack() as stack:
            if source.name == asset.name:
                content: IO[bytes] | None = stack.enter_context(source.open("rb"))
            else:
                members = stack.enter_context(archives.open_zip(source))
                content = next((file for at, file in members if at.name == asset.name), None)
            if not content:
                raise UserError(f"{source} does not hold {asset.name}.")
            if not published and glove.NAME.fullmatch(asset.name):
                glove.copy(content, path, source)
            else:
                archives.write(content, path.parent, path.name)

    with console.activity(f"Preparing {asset.name}"):
        return _store(asset, copy, official=published and asset.allowed)


def _store(asset: FileAsset, write: Callable[[Path], None], official: bool) -> CachedAsset:
    """Store the file as `assets/SHA256/NAME`, so that supplying another never disturbs a run."""
    place, action = paths.cache("assets") / asset.name, f"prepare {asset.name}"
    with cache.locked(place, action), drafts(place) as holder:
        write(draft := holder / asset.name)
        record = AssetRecord(name=asset.name, sha256=checksum(draft), official=official)
        _verify(folder := place.with_name(record.sha256), action, add=draft)
    return CachedAsset(folder / asset.name, record)


def _verify(folder: Path, action: str, add: Path | None = None) -> None:
    """Move out whatever lacks the checksum that names the folder, and move `add` in if missing."""

    def is_ready() -> bool:
        return (not add or (folder / add.name).exists()) and seals.is_intact(folder)

    def repair() -> None:
        folder.mkdir(exist_ok=True)
        inside = (path for path in sorted(folder.iterdir()) if path.name not in seals.OWN_FILES)
        wrong = [Path(p.name) for p in inside if not (p.is_file() and checksum(p) == folder.name)]
        seals.set_aside(folder, wrong)
        if add:
            add.replace(folder / add.name)
        seals.seal(folder)

    cache.ensure(folder, action, is_ready, repair)
