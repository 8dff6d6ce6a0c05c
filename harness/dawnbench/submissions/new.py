"""`dawnbench new`: write an entry that runs at once, from the files in templates/."""

import math
import re
from pathlib import Path
from string import Template

from dawnbench import tasks
from dawnbench.config import entries
from dawnbench.system import UserError, paths, unknown
from dawnbench.system.files import new_folder
from dawnbench.tasks.imagenet.task import PhotoTask
from dawnbench.tasks.images import ImageTask
from dawnbench.tasks.squad import Squad

BASES = {"numpy": "plain", "pytorch": "pytorch", "tensorflow": "tensorflow", "jax": "jax"}


def new(name: str, task_name: str, framework: str) -> Path:
    """`mine` is written to the checkout's entries/mine, and `./mine` to that very path."""
    if (framework := framework.lower()) not in BASES:
        raise unknown("framework", framework, BASES)
    task = tasks.find(task_name)
    is_bare = "/" not in name and paths.IN_CHECKOUT
    folder = paths.ENTRIES / name if is_bare else paths.from_user(name)
    if not re.fullmatch(entries.NAME, folder.name):
        raise UserError(f"'{folder.name}' is no name for an entry. {entries.NAME_RULE}")
    if folder.exists():
        raise UserError(f"{folder} exists. Choose another name, or remove it.")
    if name in entries.names():
        raise UserError(f"{name} is an entry of the installed package. Choose another name.")
    if isinstance(task, ImageTask):
        items, features, classes = "images", math.prod(task.shape), task.classes
    elif isinstance(task, PhotoTask):
        items, features, classes = "photos", 16 * 16 * 3, task.classes
    elif isinstance(task, Squad):
        items, features, classes = "questions", 8, 2
    else:
        raise UserError(f"There is no template for {task.name}. Copy an entry, and set its `task`.")
    values = {"name": folder.name, "task": task.name, "framework": framework}
    values |= {"base": BASES[framework], "features": str(features), "classes": str(classes)}
    with new_folder(folder) as draft:
        for part in ("every", items, framework):
            for template in (paths.TEMPLATES / part).glob("*[!_]"):
                text = Template(template.read_text(encoding="utf-8")).safe_substitute(values)
                (draft / template.name).write_text(text, encoding="utf-8")
    return folder
