"""`dawnbench list`: the entries, tasks, instances, studies and loaders that there are."""

from typing import Any

from dawnbench import tasks
from dawnbench.config import entries, groups
from dawnbench.config.yaml_files import read_yaml
from dawnbench.loaders import adapters
from dawnbench.machine import instances
from dawnbench.system.errors import UserError
from dawnbench.tasks import datasets

Listing = dict[str, list[dict[str, Any]]]


def listing() -> Listing:
    return {
        "entries": [_entry(name) for name in entries.names()],
        "tasks": [_task(tasks.find(name)) for name in tasks.names()],
        "instances": [_instance(name) for name in groups.names("instance")],
        "studies": [_study(name) for name in groups.names("study")],
        "loaders": [_loader(name) for name in adapters.names()],
    }


def _entry(name: str) -> dict[str, Any]:
    try:
        entry = entries.find(name)
        task = read_yaml(entry.folder / "config.yaml").get("task")
        return {"name": name, "task": str(task), "framework": entry.framework or "its own image"}
    except UserError:
        return {"name": name, "task": "?", "framework": f"broken: see `dawnbench check {name}`"}


def _task(task: tasks.Task) -> dict[str, Any]:
    ready = datasets.prepared(task) or not task.rules.downloads
    facts = {"metric": task.rules.metric, "target": task.rules.target}
    lacking = "to bring" if datasets.is_manual_download(task) else "to download"
    return {"name": task.name, **facts, "data": "ready" if ready else lacking}


def _instance(name: str) -> dict[str, Any]:
    instance = instances.find(name)
    return {
        "name": name,
        "gpus": f"{instance.gpu_count} x {instance.gpu}" if instance.gpu else "none",
        "usd_per_hour": instance.price.usd_per_hour,
        "as_of": str(instance.price.as_of),
    }


def _study(name: str) -> dict[str, Any]:
    return {"name": name, "title": str(groups.read("study", name).get("title", ""))}


def _loader(name: str) -> dict[str, Any]:
    values = groups.read("loader", name)
    return {"name": name, "title": values["title"], "modes": ",".join(values["modes"])}


def as_text(listing: Listing) -> str:
    tables = []
    for title, rows in listing.items():
        cells = [
            [title, *list(rows[0])[1:]],
            *([f"  {r['name']}", *list(r.values())[1:]] for r in rows),
        ]
        tables.append("\n".join("".join(f"{c!s:<19} " for c in row).rstrip() for row in cells))
    return "\n\n".join(tables)
