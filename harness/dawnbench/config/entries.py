"""An entry as the host sees it: files to hash and copy, never to import."""

import os
import re
import subprocess
import symtable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dawnbench.system import paths
from dawnbench.system.errors import UserError, unknown
from dawnbench.system.files import digest

COMMON, LOADERS = "_common", "_loaders"
NAME = r"[a-z0-9]+([._-][a-z0-9]+)*"
NAME_RULE = "Use lower-case letters, digits and hyphens."
MAX_SOURCE_BYTES = 32 * 2**20
FRAMEWORKS = ("plain", "pytorch", "tensorflow")
_BASE = re.compile(r"^\s*ARG\s+BASE=[\"']?dawnbench-([\w-]+)", re.MULTILINE | re.IGNORECASE)

Files = dict[str, bytes]


@dataclass(frozen=True)
class Layer:
    """Packages that a plug-in installs between the base image and the entry's requirements."""

    title: str
    debian: tuple[str, ...]
    pins: str
    """Complete: pip is not to add what they depend on."""


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    files: Files
    """The source by relative path, read once so that what is hashed is what runs."""
    git_commit: str | None
    pins_folder: Path = paths.DOCKER / "pins"
    layer: Layer | None = None
    is_snapshot: bool = False

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def source_hash(self) -> str:
        return hash_files(self.files)

    @cached_property
    def framework(self) -> str | None:
        """The base that the Dockerfile names; None if it brings its own."""
        if "Dockerfile" not in self.files:
            return "plain"
        if not (named := _BASE.search(self.text("Dockerfile"))):
            return None
        if named[1] not in FRAMEWORKS:
            bases = (f"dawnbench-{framework}" for framework in FRAMEWORKS)
            raise unknown("base image", f"dawnbench-{named[1]}", bases)
        return named[1]

    @cached_property
    def pins(self) -> Files:
        """The base image's requirements, in every flavour."""
        pins = read_tree(self.pins_folder) if self.framework else {}
        return {name: text for name, text in pins.items() if name.startswith(f"{self.framework}")}

    def base_pins(self, flavour: str) -> str:
        return (self.pins_folder / f"{flavour}.txt").read_text(encoding="utf-8")

    @cached_property
    def _names(self) -> set[str]:
        """What entry.py defines. When in doubt it trains, and running it will tell."""
        source = self.text("entry.py")
        try:
            names = set(symtable.symtable(source, "entry.py", "exec").get_identifiers())
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return {"train"}
        return {"train"} if "import *" in source else names

    @property
    def trains(self) -> bool:
        """False for an inference-only entry."""
        return "train" in self._names

    @property
    def prepares(self) -> bool:
        return not self.trains and "prepare" in self._names

    @property
    def functions(self) -> list[str]:
        """Those of entry.py that the referee will call."""
        return ["train"] * self.trains + ["prepare"] * self.prepares + ["load"]

    @property
    def resumes(self) -> bool:
        """Whether its own code, or a module of _common that this names, reads the checkpoint."""
        own = b" ".join(text for name, text in self.files.items() if not name.startswith(COMMON))
        readers = (name for name, text in self.files.items() if b"resume_from" in text)
        return any(not n.startswith(COMMON) or Path(n).stem.encode() in own for n in readers)

    @property
    def is_reference(self) -> bool:
        own = self.name in reference_names() and self.folder == paths.ENTRIES / self.name
        return own or self.folder == paths.ENTRIES / LOADERS


def reference_names() -> list[str]:
    """The project's own entries, which may run outside a container. The first is the default."""
    return (paths.ENTRIES / "reference.txt").read_text(encoding="utf-8").split()


def names() -> list[str]:
    folders = (config.parent.name for config in paths.ENTRIES.glob("*/config.yaml"))
    return sorted(name for name in folders if name[0] not in "._")


def locate(name_or_folder: str) -> Path:
    if name_or_folder in names():
        return paths.ENTRIES / name_or_folder
    if (folder := paths.from_user(name_or_folder)).is_dir():
        return folder.resolve()
    if os.sep in name_or_folder:
        raise UserError(f"There is no folder {name_or_folder}.")
    raise unknown("entry", name_or_folder, names())


def find(name_or_folder: str) -> Entry:
    folder = locate(name_or_folder)
    if missing := [name for name in ("config.yaml", "entry.py") if not (folder / name).is_file()]:
        raise UserError(f"{folder} has no {' or '.join(missing)}. `dawnbench new` writes an entry.")
    return read(folder)


def read(folder: Path) -> Entry:
    files = read_tree(folder)
    code = b"\n".join(content for name, content in files.items() if name.endswith(".py"))
    for package in (COMMON, LOADERS):
        imported = re.search(rf"^\s*(from|import)\s+{package}\b".encode(), code, re.MULTILINE)
        if imported and not (folder / package).is_dir():
            beside = folder.parent / package
            files |= _under(package, beside if beside.is_dir() else paths.ENTRIES / package)
            if package == LOADERS:  # their descriptions become the entry's group `loader`
                files = _under("loader", paths.CONF / "loader") | files
    return Entry(folder.name, folder, files, _git_commit(folder))


def _under(prefix: str, root: Path) -> Files:
    return {f"{prefix}/{name}": content for name, content in read_tree(root).items()}


def _git_commit(folder: Path) -> str | None:
    if folder.is_relative_to(paths.PACKAGE):  # installed, perhaps inside some other repository
        return None
    command = ["git", "-C", str(folder), "rev-parse", "--verify", "HEAD"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def read_tree(root: Path) -> Files:
    """A folder's files, without its README, results, hidden files and bytecode."""
    files: Files = {}
    size = 0
    pending = [root]
    while pending:
        path = pending.pop()
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            raise UserError(f"{path} is a link. An entry holds plain files only: copy it in.")
        if path.is_file():
            if (size := size + path.stat().st_size) > MAX_SOURCE_BYTES:
                raise UserError(
                    f"{root} is over the limit of {MAX_SOURCE_BYTES >> 20} MiB of source (reached "
                    f"at {name}). Declare large files as assets, and keep data elsewhere."
                )
            files[name] = path.read_bytes()
        elif path == root or (path.is_dir() and not (path / "result.json").exists()):
            skipped = ("__pycache__", "results", "README.md") if path == root else ("__pycache__",)
            pending += (p for p in path.iterdir() if p.name[0] != "." and p.name not in skipped)
    return files


def write_tree(files: Files, root: Path) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
        if content.startswith(b"#!"):
            (root / name).chmod(0o755)


def hash_files(files: Files) -> str:
    """Line ends in text do not count, so that a checkout on Windows hashes the same."""
    parts: list[bytes] = []
    for name, content in sorted(files.items()):
        text = b"\0" not in content
        parts += (os.fsencode(name), content.replace(b"\r\n", b"\n") if text else content)
    return digest(*parts)
