"""Finding and reading an entry. The host hashes and copies its files, and never imports them."""

import os
import re
import subprocess
import symtable
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dawnbench.config import shared_code
from dawnbench.system import UserError, paths, unknown
from dawnbench.system.files import digest

COMMON, LOADERS = "_common", "_loaders"
NAME = r"[a-z0-9]+([._-][a-z0-9]+)*"
NAME_RULE = "Use lower-case letters, digits and hyphens."
MAX_SOURCE_BYTES = 32 * 2**20
FRAMEWORKS = ("plain", "pytorch", "tensorflow", "jax")
_PINS = paths.DOCKER / "pins"
_BASE = re.compile(r"^\s*ARG\s+BASE=[\"']?dawnbench-([\w-]+)", re.MULTILINE | re.IGNORECASE)

Files = dict[str, bytes]


@dataclass(frozen=True)
class Layer:
    """Packages that a plug-in installs between the base image and the entry's requirements."""

    title: str
    debian: tuple[str, ...]
    pins: str
    """A complete list of requirements. pip installs it with --no-deps."""


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    files: Files
    """The source by relative path. It is read once, so the hashed bytes are the ones that run."""
    git_commit: str | None
    layer: Layer | None = None
    shared: frozenset[str] = frozenset()
    """The names in `files` that come from outside the entry. `for_run` drops the unneeded ones."""
    stored_pins: Files | None = None
    """The pins of a result's snapshot, which take the place of docker/pins."""

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def for_run(self, overrides: Sequence[str] = ()) -> "Entry":
        """The entry with only the shared files that a run with these overrides needs."""
        if not self.shared:
            return self
        needed = shared_code.needed(self.files, self.shared, overrides)
        return replace(self, files={n: self.files[n] for n in sorted(needed)}, shared=frozenset())

    @cached_property
    def source_hash(self) -> str:
        """The hash that a run records. Call `for_run` first if the run overrides the loader."""
        return hash_files(self.for_run().files)

    @cached_property
    def framework(self) -> str | None:
        """Which of our base images the Dockerfile names, or None if it has its own."""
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
        """The base image's requirements, with one file for each flavour, such as pytorch-cpu."""
        if self.stored_pins is not None:
            return self.stored_pins
        files = _PINS.glob(f"{self.framework}*.txt") if self.framework else ()
        return {file.name: file.read_bytes() for file in files}

    def base_pins(self, flavour: str) -> str:
        """An entry with its own base image has no pins, so a local run of it gets docker/pins."""
        if not self.framework:
            return (_PINS / f"{flavour}.txt").read_text(encoding="utf-8")
        if f"{flavour}.txt" not in self.pins:
            raise unknown("pinned flavour", flavour, (Path(name).stem for name in self.pins))
        return self.pins[f"{flavour}.txt"].decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def _names(self) -> set[str]:
        """The names that entry.py defines. If they are unknown, the entry is assumed to train."""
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
        return ["train"] * self.trains + ["prepare"] * self.prepares + ["load"]

    @property
    def resumes(self) -> bool:
        """Whether the entry's code, or a module that it imports, reads `run.resume_from`."""
        own = {name for name in self.files if not name.startswith(COMMON)}
        return any(b"resume_from" in self.files[n] for n in shared_code.reached(self.files, own))

    @property
    def takes_loader(self) -> bool:
        return f"{LOADERS}/job.py" in self.files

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
    """The folder's files, with all of each shared package that they import."""
    own, shared = read_tree(folder), Files()
    for package in (LOADERS, COMMON):
        code = b"\n".join(text for name, text in (own | shared).items() if name.endswith(".py"))
        imported = rf"""(?m)^\s*(from|import)\s+{package}\b|["']{package}\."""
        if re.search(imported.encode(), code) and not (folder / package).is_dir():
            parent = folder.parent if (folder.parent / package).is_dir() else paths.ENTRIES
            shared |= under(package, read_tree(parent / package))
            if package == LOADERS:  # conf/loader becomes the entry's config group `loader`
                shared |= under("loader", read_tree(paths.CONF / "loader"))
    added = frozenset(shared.keys() - own)
    return Entry(folder.name, folder, shared | own, _git_commit(folder), shared=added)


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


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
    """CRLF counts as LF in text files, so that a checkout on Windows has the same hash."""
    parts: list[bytes] = []
    for name, content in sorted(files.items()):
        text = b"\0" not in content
        parts += (os.fsencode(name), content.replace(b"\r\n", b"\n") if text else content)
    return digest(*parts)
