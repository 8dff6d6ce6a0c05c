"""Files that an entry declares, such as word vectors: fetched by the host, mounted read-only."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from dawnbench.data import archives, downloads, glove, hub, origins
from dawnbench.data.downloads import Download
from dawnbench.results.schema import AssetRecord
from dawnbench.system import console, paths, seals
from dawnbench.system.errors import UserError, explain, unknown
from dawnbench.system.files import (
    checksum,
    checksum_folder,
    digest,
    drafts,
    filling_cache,
    locked,
    read_json,
    write_text,
)
from dawnbench.tasks import Task, datasets, trained


@dataclass(frozen=True)
class FileAsset:
    """An asset that a config asks for: one that the task allows, or a pinned URL."""

    name: str
    download: Download
    allowed: bool

    @property
    def pointer(self) -> Path:
        """A file that says which copy is in use, once there is one."""
        return paths.cache("assets") / f"{self.download.path.parent.name}-{self.name}.json"


AssetSpec = FileAsset | hub.Model | trained.CheckpointAsset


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


def declared(config: dict[str, Any], task: Task) -> dict[str, AssetSpec]:
    """The `assets` block of an entry's config. One that is null is left out."""
    block = config.get("assets") or {}
    if not isinstance(block, dict) or not all(re.fullmatch(r"\w[\w-]*", str(k)) for k in block):
        raise UserError("`assets` in config.yaml must hold lines of `key: file`, with plain keys.")
    wanted = {}
    for key, value in block.items():
        try:
            if value is not None:
                wanted[str(key)] = _declare(key, value, task)
        except ValidationError as error:
            raise UserError(f"The asset '{key}' is wrong. {explain(error)}.") from None
    return wanted


def _declare(key: str, value: Any, task: Task) -> AssetSpec:
    if isinstance(value, dict) and "huggingface" in value:
        return hub.Model.model_validate(value)
    if isinstance(value, dict) and "entry" in value:
        return trained.CheckpointAsset.model_validate(value)
    if isinstance(value, str) and (known := allowed(task)):
        if value not in known:
            raise unknown(f"{task.name} asset", value, known)
        return known[value]
    if not isinstance(value, dict) or set(value) != {"url", "sha256"}:
        raise UserError(
            f"The asset '{key}' needs `url` and `sha256`, and nothing else; "
            "or `huggingface` and `revision`; or `entry`."
        )
    url = str(value["url"])
    name = Path(urlsplit(url).path).name
    download = Download(file=name, urls=[url], checksums=[f"sha256:{value['sha256']}"])
    if any(download.checksums[0] in data.checksums for data in task.rules.downloads):
        raise UserError(f"The asset '{key}' is the task's own data, which no entry may be given.")
    return FileAsset(name, download, allowed=False)


def expected(asset: AssetSpec) -> AssetRecord:
    """An asset's record, as far as it is known without getting it."""
    if isinstance(asset, hub.Model):
        return AssetRecord(
            name=asset.huggingface, sha256="", official=False, revision=asset.revision
        )
    if isinstance(asset, trained.CheckpointAsset):
        return AssetRecord(name=asset.entry, sha256="", official=False)
    copy = held(asset)
    return copy.record if copy else AssetRecord(name=asset.name, sha256="", official=asset.allowed)


def held(asset: FileAsset) -> CachedAsset | None:
    """What the cache says of the copy in use. To read the file itself, `obtain` it."""
    with suppress(UserError, ValidationError):
        record = AssetRecord.model_validate(read_json(asset.pointer))
        return CachedAsset(paths.cache("assets") / record.sha256 / asset.name, record)
    return None


def obtain(asset: FileAsset, task: Task) -> CachedAsset:
    """The copy in use, as it was taken: whatever has happened to it is mended or named."""
    if not (copy := held(asset)):
        return fetch(asset, task)
    if not seals.is_intact(copy.path.parent):
        with filling_cache(f"mend {asset.name}"), locked(copy.path.parent):
            _reseal(copy.path.parent)
    if copy.path.exists():
        return copy
    fault = seals.describe(copy.path.parent, [Path(asset.name)])
    console.say(f"{fault}.", "yellow")
    if source := (origins.known(asset.pointer) or {}).get(asset.name):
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
    return _take(asset, downloads.fetch(asset.download, command, asset.allowed))


def of_hub(model: hub.Model) -> CachedAsset:
    folder, sha256 = hub.fetch(model)
    return CachedAsset(folder, expected(model).model_copy(update={"sha256": sha256}))


def of_run(found: trained.Found) -> CachedAsset:
    """Another run's checkpoint belongs to the user, so an entry is given a copy in the cache."""
    name, sha256 = found.checkpoint.name, checksum_folder(found.checkpoint)
    run = found.result
    record = AssetRecord(name=run.entry.name, sha256=sha256, official=False, run_id=run.run_id)

    def fill(draft: Path) -> None:
        if checksum_folder(shutil.copytree(found.checkpoint, draft / name)) != sha256:
            raise UserError(f"{found.checkpoint} has changed since this command began.")

    seals.ensure(folder := paths.cache("assets") / f"run-{digest(name, sha256)[:16]}", fill)
    return CachedAsset(folder / name, record)


def supply(asset: FileAsset, found: dict[str, Path]) -> CachedAsset | None:
    """Take an asset from the user's files: the published download, or else the file itself."""
    source = found.get(asset.download.file)
    if not source or (asset.download.members and asset.name not in _in_zip(source, asset.download)):
        source = found.get(asset.name)
    return _take(asset, source) if source else None


def _in_zip(archive: Path, download: Download) -> set[str]:
    """The wanted files that it has. People zip only those that they use."""
    with archives.zipped(archive) as members:
        names = {path.name for path, _ in members}.intersection(download.members)
    if not names:
        raise UserError(f"{archive} holds none of {', '.join(download.members)}.")
    return names


def stand_in(asset: FileAsset, task: Task) -> CachedAsset:
    """The asset for a smoke run. Only the task's own can be made up."""
    if not asset.allowed:
        return obtain(asset, task)
    return _store(asset, lambda path: task.stand_in(asset.name, path), official=False)


def _take(asset: FileAsset, source: Path) -> CachedAsset:
    stored = _copy_in(asset, source)
    origins.record(asset.pointer, {asset.name: source})
    write_text(asset.pointer, json.dumps(stored.record.model_dump(exclude_none=True)))
    return stored


def _copy_in(asset: FileAsset, source: Path) -> CachedAsset:
    published = source.name == asset.download.file and asset.download.matches(source)
    if not (published or asset.allowed):
        raise UserError(f"{source} does not have the sha256 that the entry's config gives for it.")

    def write(content: IO[bytes], path: Path) -> None:
        if not published and glove.NAME.fullmatch(asset.name):
            glove.copy(content, path, source)
        else:
            archives.write(content, path.parent, path.name)

    def copy(path: Path) -> None:
        if source.name == asset.name:
            with source.open("rb") as content:
                return write(content, path)
        with archives.zipped(source) as members:
            for name, member in members:
                if name.name == asset.name:
                    return write(member, path)
        raise UserError(f"{source} does not hold {asset.name}.")

    with console.activity(f"Preparing {asset.name}"):
        return _store(asset, copy, official=published and asset.allowed)


def _store(asset: FileAsset, write: Callable[[Path], None], official: bool) -> CachedAsset:
    """Keep a file under its checksum, so that supplying another never disturbs a run."""
    place = paths.cache("assets") / asset.name
    with filling_cache(f"prepare {asset.name}"), locked(place), drafts(place) as folder:
        write(draft := folder / asset.name)
        record = AssetRecord(name=asset.name, sha256=checksum(draft), official=official)
        path = paths.cache("assets", record.sha256) / asset.name
        if not (path.exists() and seals.is_intact(path.parent)):
            with locked(path.parent):
                if path.is_dir():
                    seals.set_aside(path.parent, [Path(asset.name)])
                draft.replace(path)
                _reseal(path.parent)
    return CachedAsset(path, record)


def _reseal(folder: Path) -> None:
    """The folder is named by a checksum, and whatever has another does not belong in it."""
    folder.mkdir(exist_ok=True)
    inside = (path for path in sorted(folder.iterdir()) if path.name not in seals.OWN)
    others = [Path(p.name) for p in inside if not (p.is_file() and checksum(p) == folder.name)]
    seals.set_aside(folder, others)
    seals.seal(folder)
