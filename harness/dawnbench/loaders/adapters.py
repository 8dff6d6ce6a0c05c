"""A loader as the host sees it: a file of conf/loader, and an adapter and pins to copy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from dawnbench.config import entries, groups
from dawnbench.config.entries import LOADERS, Entry, Files, Layer
from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import paths
from dawnbench.system.errors import UserError, explain, unknown

Mode = Literal["alone", "model", "ranks", "filter", "remote"]
ON_PYTORCH = b"ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n"


class Description(BaseModel, extra="forbid", frozen=True):
    """conf/loader/pytorch.yaml says what each key means."""

    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    title: str
    package: str | None = None
    how: str = ""
    format: str | None = None
    modes: list[Mode] = ["alone", "model"]
    debian: list[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.+-]+$")]] = []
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
    """Its files in the form that the runtimes build."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def converter_hash(self) -> str:
        """Of all that its format may depend on, which leaves out the other loaders."""
        others = set(names()) - {self.name}
        files = self.entry.files
        return entries.hash_files({n: files[n] for n in files if Path(n).stem not in others})


def names() -> list[str]:
    return groups.names("loader")


def described(values: Any, where: Path | str) -> Description:
    try:
        return Description.model_validate(values)
    except ValidationError as error:
        fault = explain(error, Description)
        raise UserError(f"{where} does not describe a loader. {fault}.") from None


def chosen(entry: Entry, values: dict[str, Any]) -> Description | None:
    """The loader in an entry's config, if the entry takes one."""
    if not (f"{LOADERS}/job.py" in entry.files and "loader" in values):
        return None
    description = described(values["loader"], f"`loader` in the config of {entry.name}")
    if description.unavailable:
        raise UserError(f"The loader {description.name} is unavailable: {description.unavailable}")
    # Only the project's converters work off the clock, whatever the entry's files say.
    if description.format and not own(description.name).description.format:
        raise UserError(f"The harness has no converter for the loader {description.name}.")
    return description


def own(name: str) -> Loader:
    """One of the project's."""
    if name not in names():
        raise unknown("loader", name, names())
    description = described(groups.read("loader", name), f"conf/loader/{name}.yaml")
    return _with_files(description, paths.ENTRIES / LOADERS, {})


def find(name_or_file: str) -> Loader:
    """One of the project's, or a user's NAME.yaml with NAME.py and perhaps NAME.txt beside it."""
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
    # Without pins of its own it gets Pillow, which augment.py needs.
    pins = pins if pins.exists() else paths.ENTRIES / LOADERS / "pins" / "pytorch.txt"
    return _with_files(description, path.parent, files | {f"pins/{name}.txt": pins.read_bytes()})


def _with_files(description: Description, folder: Path, added: Files) -> Loader:
    package = entries.read_tree(paths.ENTRIES / LOADERS) | added
    files = {f"{LOADERS}/{name}": content for name, content in package.items()}
    files["Dockerfile"] = ON_PYTORCH
    layer = description.layer(files)
    return Loader(description, Entry(description.title, folder, files, None, layer=layer))
