"""Finding a loader's three files: its YAML description, its adapter and its pins."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dawnbench.config import entries, groups
from dawnbench.config.entries import LOADERS, Entry, Files, Layer
from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import UserError, paths, validated

Mode = Literal["alone", "model", "ranks", "filter", "remote"]
Package = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.+-]+$")]
ON_PYTORCH = {"Dockerfile": b"ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n"}


class Description(BaseModel, extra="forbid", frozen=True):
    """conf/loader/pytorch.yaml says what each key means."""

    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    title: str
    package: str | None = None
    how: str = ""
    format: str | None = None
    convert_base: Literal["pytorch", "plain"] = "pytorch"
    convert_debian: list[Package] = []
    convert_optional: bool = False
    modes: list[Mode] = ["alone", "model"]
    debian: list[Package] = []
    variables: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = {}
    options: dict[str, Any] = {}
    unavailable: str | None = None

    def layer(self, files: Files) -> Layer:
        pins = files.get(f"{LOADERS}/pins/{self.name}.txt", b"").decode("utf-8-sig", "replace")
        return Layer(f"the loader {self.name}", tuple(self.debian), pins)


@dataclass(frozen=True)
class Loader:
    description: Description
    entry: Entry
    """The loader's files as an entry, so that a runtime can build an environment for them."""

    @property
    def name(self) -> str:
        return self.description.name

    def converts(self, split: Path) -> bool:
        """Whether the loader has a format for this split. An optional one is for class folders."""
        if self.description.convert_optional:
            return any(path.is_dir() for path in split.iterdir())
        return bool(self.description.format)

    @property
    def converter_hash(self) -> str:
        """The hash of the adapter, its imports and its pins. Other loaders do not count."""
        return self.entry.for_run([self.name]).source_hash


def described(values: Any, where: Path | str) -> Description:
    return validated(Description, values, f"{where} does not describe a loader.")


def chosen(entry: Entry, values: dict[str, Any]) -> Description | None:
    if not (entry.takes_loader and "loader" in values):
        return None
    description = described(values["loader"], f"`loader` in the config of {entry.name}")
    if description.unavailable:
        raise UserError(f"The loader {description.name} is unavailable: {description.unavailable}")
    # Conversion is off the clock, so only the project's own converters may do it.
    if description.format and not own(description.name).description.format:
        raise UserError(f"The harness has no converter for the loader {description.name}.")
    return description


def own(name: str) -> Loader:
    """One of the project's loaders, from conf/loader."""
    description = described(groups.read("loader", name), f"conf/loader/{name}.yaml")
    return _with_files(description, paths.ENTRIES / LOADERS, {})


def find(name_or_file: str) -> Loader:
    """Take `ffcv`, or a user's `mine.yaml` with mine.py and perhaps mine.txt beside it."""
    if not name_or_file.endswith(".yaml"):
        return own(name_or_file)
    path = paths.from_user(name_or_file)
    if missing := [file for file in (path, path.with_suffix(".py")) if not file.is_file()]:
        raise UserError(f"There is no file {missing[0]}.")
    description = described(read_yaml(path), path)
    name, pins = description.name, path.with_suffix(".txt")
    if f"{name}.py" in entries.read_tree(paths.ENTRIES / LOADERS):
        raise UserError(f"{path}: the name '{name}' is taken. Choose another.")
    files = {f"{name}.py": path.with_suffix(".py").read_bytes()}
    # A loader without pins gets Pillow, which augment.py needs.
    pins = pins if pins.exists() else paths.ENTRIES / LOADERS / "pins" / "pytorch.txt"
    return _with_files(description, path.parent, files | {f"pins/{name}.txt": pins.read_bytes()})


def _with_files(description: Description, folder: Path, added: Files) -> Loader:
    files = entries.under(LOADERS, entries.read_tree(paths.ENTRIES / LOADERS) | added)
    debian = (*description.debian, *description.convert_debian)
    layer = replace(description.layer(files), debian=debian)
    entry = Entry(description.title, folder, files | ON_PYTORCH, None, layer, frozenset(files))
    return Loader(description, entry)
