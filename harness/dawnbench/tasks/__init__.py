"""Tasks. Each is a module and a YAML file. Users add their own through DAWNBENCH_TASKS."""

import os
import sys
import traceback
from pathlib import Path
from pkgutil import resolve_name

from pydantic import ValidationError

from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import UserError, explain, paths, unknown
from dawnbench.tasks.base import Rules, Task, Validation

__all__ = ["Task", "Validation", "find", "names"]

FOLDERS = "DAWNBENCH_TASKS"
BUILT_IN = paths.CONF / "task"


def names() -> list[str]:
    return sorted(_files())


def find(name: str) -> Task:
    """Load a task. The name only picks a known file, so no entry or result can import code."""
    if name not in (files := _files()):
        raise UserError(f"{unknown('task', name, files)} For one of your own, set {FOLDERS}.")
    path, folder = files[name], str(files[name].parent)
    if path.parent != BUILT_IN and folder not in sys.path:
        sys.path.append(folder)
    values = read_yaml(path)
    try:
        rules = Rules.model_validate(values)  # this imports the audit's hooks
        task = resolve_name(rules.implementation)(name, rules)
    except ValidationError as error:
        raise UserError(f"{path} is not a task: {explain(error, Rules)}.") from None
    except (Exception, SystemExit) as error:  # the module is the user's, and may do anything
        frames = traceback.extract_tb(error.__traceback__)
        own = [f" ({f.filename}, line {f.lineno})" for f in frames if f.filename.startswith(folder)]
        fault = f"{type(error).__name__}: {error}{own[-1] if own else ''}"
        raise UserError(f"{path}: cannot load the task's code: {fault}. Fix that first.") from None
    if not isinstance(task, Task):
        raise UserError(f"{path}: {rules.implementation} is no subclass of dawnbench.tasks.Task.")
    return task


def _files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    given = filter(None, os.environ.get(FOLDERS, "").split(os.pathsep))
    for folder in (BUILT_IN, *(paths.from_user(name, FOLDERS).resolve() for name in given)):
        if not folder.is_dir():
            raise UserError(f"{FOLDERS} names {folder}, which is not a folder.")
        for path in folder.glob("[!.]*.yaml"):
            if files.setdefault(path.stem, path) != path:
                raise UserError(f"{path} has the name of {files[path.stem]}. Rename it.")
    return files
