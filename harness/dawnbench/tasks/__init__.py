"""Tasks: each is one module and one YAML file, here and in conf/task or in the user's folders."""

import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from pydantic import ValidationError

from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import paths
from dawnbench.system.errors import UserError, explain, unknown
from dawnbench.tasks.base import Rules, Task, Validation

__all__ = ["Task", "Validation", "find", "names"]

FOLDERS = "DAWNBENCH_TASKS"
BUILT_IN = paths.CONF / "task"


def names() -> list[str]:
    return sorted(_files())


def find(name: str) -> Task:
    """A name only chooses among the files, so no entry or result can say what is imported."""
    if name not in (files := _files()):
        raise UserError(f"{unknown('task', name, files)} For one of your own, set {FOLDERS}.")
    path = files[name]
    if path.parent != BUILT_IN and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        rules = Rules.model_validate(read_yaml(path))
    except ValidationError as error:
        raise UserError(f"{path} is not a task: {explain(error, Rules)}.") from None
    try:
        task = resolve_name(rules.implementation)(name, rules)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"{path}: cannot make {rules.implementation}: {error}.") from None
    if not isinstance(task, Task):
        raise UserError(f"{path}: {rules.implementation} is no subclass of dawnbench.tasks.Task.")
    return task


def _files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    given = filter(None, os.environ.get(FOLDERS, "").split(os.pathsep))
    for folder in (BUILT_IN, *(Path(name).expanduser().resolve() for name in given)):
        if not folder.is_dir():
            raise UserError(f"{FOLDERS} names {folder}, which is not a folder.")
        for path in folder.glob("[!.]*.yaml"):
            if files.setdefault(path.stem, path) != path:
                raise UserError(f"{path} has the name of {files[path.stem]}. Rename it.")
    return files
