"""Tasks: each is one module here and one file in conf/task."""

from pkgutil import resolve_name

from dawnbench import config
from dawnbench.tasks.base import Rules, Task, Validation

__all__ = ["Task", "Validation", "find", "names"]


def names() -> list[str]:
    return config.options("task")


def find(name: str) -> Task:
    rules = Rules.model_validate(config.option("task", name))
    task: Task = resolve_name(rules.implementation)(name, rules)
    return task
