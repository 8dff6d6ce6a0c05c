"""`dawnbench list`: the available entries, tasks, instances, studies and loaders."""

from typing import Any

from dawnbench import tasks
from dawnbench.config import entries, groups
from dawnbench.config.yaml_files import read_yaml
from dawnbench.machine import instances
from dawnbench.render.tables import text_table
from dawnbench.system import UserError
from dawnbench.tasks import datasets

Row = dict[str, Any]


def listing() -> dict[str, list[Row]]:
    return {
        "entries": [_entry(name) for name in entries.names()],
        "tasks": [_task(tasks.find(name)) for name in tasks.names()],
        "instances": [_instance(name) for name in groups.names("instance")],
        "studies": [_titled("study", name) for name in groups.names("study")],
        "loaders": [_titled("loader", name) for name in groups.names("loader")],
    }


def _entry(name: str) -> Row:
    try:
        entry = entries.find(name)
        task = read_yaml(entry.folder / "config.yaml").get("task")
        return {"name": name, "task": str(task), "framework": entry.framework or "its own image"}
    except UserError:
        return {"name": name, "task": "?", "framework": f"broken: see `dawnbench check {name}`"}


def _task(task: tasks.Task) -> Row:
    ready = datasets.prepared(task) or not task.rules.downloads
    facts = {"metric": task.rules.metric, "target": task.rules.target}
    lacking = "to bring" if datasets.is_manual_download(task) else "to download"
    return {"name": task.name, **facts, "data": "ready" if ready else lacking}


def _instance(name: str) -> Row:
    instance = instances.find(name)
    return {
        "name": name,
        "gpus": f"{instance.gpu_count} x {instance.gpu}" if instance.gpu else "none",
        "usd_per_hour": instance.price.usd_per_hour,
        "as_of": str(instance.price.as_of),
    }


def _titled(group: str, name: str) -> Row:
    values = groups.read(group, name)
    modes = {"modes": ",".join(values["modes"])} if group == "loader" else {}
    return {"name": name, "title": str(values.get("title", "")), **modes}


def as_text(listing: dict[str, list[Row]]) -> str:
    tables = []
    for title, rows in listing.items():
        lines = ([f"  {name}", *cells] for name, *cells in map(dict.values, rows))
        tables.append(text_table([[title, *list(rows[0])[1:]], *lines]))
    return "\n\n".join(tables)
