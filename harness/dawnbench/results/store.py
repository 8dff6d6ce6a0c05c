"""Reading, writing and finding result files."""

import json
import os
import secrets
from datetime import datetime, timezone
from pathlib import Path
from typing import TypeVar

from dawnbench.results.schema import Result, RunSet
from dawnbench.system import UserError, attempting, validated
from dawnbench.system.files import read_json, write_text

R = TypeVar("R", Result, RunSet)


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def new_id() -> str:
    """A name for a new run or set, such as 20270102-115517-bd2e2a."""
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def read(kind: type[R], path: Path) -> R:
    content = read_json(path)
    if not isinstance(content, dict) or "schema" not in content:
        raise UserError(f"{path} is not a dawnbench file: it has no 'schema'.")
    if content["schema"] != 1:
        raise UserError(f"{path} has schema {content['schema']!r}; this dawnbench reads schema 1.")
    return validated(kind, content, f"{path} does not fit the schema:")


def write(record: Result | RunSet, path: Path) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def output_folder(path: Path) -> Path:
    with attempting(f"write to {path}", "Set output=."):
        path.mkdir(parents=True, exist_ok=True)
    return path.resolve()


def checkpoint_folder(run_folder: Path, index: int) -> Path:
    return run_folder / "checkpoints" / f"{index + 1:03}"


def member_folders(path: Path, run_set: RunSet) -> list[Path]:
    return [path.resolve().parent.with_name(member.run_id) for member in run_set.runs]


def search(folder: Path, name: str = "result.json") -> list[Path]:
    """Every file of that name under a folder, leaving out what entries wrote inside a run.

    A set's runs stand beside its folder, so naming the set finds their results too.
    """
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    listing = folder / "set.json" if folder.is_dir() else folder
    if name == "result.json" and listing.name == "set.json" and listing.exists():
        members = member_folders(listing, read(RunSet, listing))
        return [member / name for member in members if (member / name).exists()]
    if not folder.is_dir():
        return [folder] if folder.name == name else []
    found = []
    for parent, folders, files in os.walk(folder):
        if name in files:
            found.append(Path(parent, name))
        folders[:] = [] if "result.json" in files else sorted(f for f in folders if f[0] != ".")
    return found


def json_schema(kind: type[R]) -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(schema | kind.model_json_schema(), indent=2) + "\n"
