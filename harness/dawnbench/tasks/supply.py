"""`dawnbench data`: put a task's data and assets into the cache, and report what is there."""

from pathlib import Path
from typing import Any

import numpy as np

from dawnbench import tasks
from dawnbench.config import entries
from dawnbench.config.composition import entry_config
from dawnbench.config.overrides import Overrides
from dawnbench.data import hub
from dawnbench.results.schema import AssetRecord
from dawnbench.system import UserError
from dawnbench.tasks import assets, datasets
from dawnbench.tasks.imagenet import folders
from dawnbench.tasks.imagenet.task import PhotoTask
from dawnbench.tasks.images import ImageTask


def supply(
    task_name: str, source: Path | None, entry_name: str | None, official: bool
) -> dict[str, Any]:
    task = tasks.find(task_name)
    entry_assets = {}
    if entry_name:
        values = entry_config(entries.find(entry_name), Overrides(), smoke=False)
        entry_assets = assets.parse(values, task)
    entry_files = [asset for asset in entry_assets.values() if isinstance(asset, assets.FileAsset)]
    wanted = [*assets.allowed(task).values(), *(a for a in entry_files if not a.allowed)]
    data_files = [name for layout in datasets.layouts(task) for name in layout]
    records: list[AssetRecord] = []
    if official:
        datasets.fetch(task)
        for asset in assets.allowed(task).values():
            if (copy := assets.cached(asset)) and not copy.record.official:
                assets.fetch(asset, task)
    if source is None or not data_files:
        datasets.obtain(task)
    if source is None:
        for asset in entry_files:
            assets.obtain(asset, task)
        models = (asset for asset in entry_assets.values() if isinstance(asset, hub.HubAsset))
        records += (assets.from_hub(model).record for model in models)
    elif names := data_files + [name for a in wanted for name in (a.download.file, a.name)]:
        found = datasets.search(source, names)
        for asset in wanted:
            assets.supply(asset, found)
        if not (datasets.supply(task, source, found) or found):
            looked_for = datasets.describe(task, names)
            raise UserError(f"{source} holds no file of {task.name}. Looked for: {looked_for}.")
    dataset = datasets.obtain(task) if datasets.prepared(task) else None
    records += (assets.obtain(asset, task).record for asset in wanted if assets.cached(asset))
    return {
        "task": task.name,
        "folder": str(dataset.folder) if dataset else None,
        "fingerprint": dataset.fingerprint if dataset else None,
        "official": bool(dataset and dataset.official),
        "counts": _counts(dataset) if dataset else None,
        "assets": [record.model_dump(exclude_none=True) for record in records],
    }


def _counts(dataset: datasets.Dataset) -> dict[str, int]:
    counts = {}
    if isinstance(dataset.task, PhotoTask):
        counts["classes"] = len(folders.subfolders(dataset.train))
    elif isinstance(dataset.task, ImageTask) and (dataset.train / "labels.npy").exists():
        counts["classes"] = len(np.unique(np.load(dataset.train / "labels.npy")))

    def note_size(size: int) -> list[int]:
        counts["training"] = size
        return [0]

    dataset.task.sample(dataset.train, note_size)
    return counts | {"validation": len(dataset.validation.ids)}


def as_text(report: dict[str, Any]) -> str:
    def status(official: bool) -> str:
        return "official" if official else "not official, so training with it is unranked"

    if report["folder"]:
        lines = [f"{report['task']}: {status(report['official'])}"]
        for key, count in report["counts"].items():
            lines.append(f"  {key:<13}{count:,}{'' if key == 'classes' else ' items'}")
        lines += (f"  {key:<13}{report[key]}" for key in ("fingerprint", "folder"))
    else:
        lines = [f"{report['task']}: no data yet; a run will download it"]
    lines += (f"{asset['name']}: {status(asset['official'])}" for asset in report["assets"])
    can_go_back = not datasets.is_manual_download(tasks.find(report["task"]))
    if report["folder"] and not report["official"] and can_go_back:
        lines.append(f"To go back to the official data: dawnbench data {report['task']} --official")
    return "\n".join(lines)
