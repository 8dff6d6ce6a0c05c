"""Which files of `_common` and `_loaders` a run needs. When in doubt, a file is needed.

Imports are found in the text. That is faster than parsing, and works despite a syntax error.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

_IMPORT = re.compile(r"(?:\bfrom\b *(\.*)([\w.]*) *)?\bimport\b *(\((?:#.*\n|[^)#])*|[^;#\n]*)")
# A package in a string or a YAML value: f"_loaders.{name}", or `_target_: _common.muon.Muon`.
_QUOTED = re.compile(r"""(?:["']|: +)((_common|_loaders)\b[\w./]*)""")
_COMPUTED = re.compile(r"""(import_module|__import__)\b(?!\(\s*f?["']\w+[."'])|pkgutil|runpy""")
_OF_A_LOADER = re.compile(r"(?:loader|_loaders/pins|_loaders)/(\w+)\.(?:yaml|txt|py)")


def needed(files: Mapping[str, bytes], shared: Collection[str], given: Sequence[str]) -> set[str]:
    """The entry's own files, the shared modules that they import, and the shared data files.

    A loader's adapter, pins and YAML are needed if the given overrides or the entry's YAML name it.
    """
    own = files.keys() - shared
    config = _text(b"\n".join(files[name] for name in own if name.endswith(".yaml")))
    if any(re.match(r"(entry\.)?loader=", override) for override in given):
        config = re.sub(r"[-\[] *\{?loader: *\w+", "", config)  # the overridden default
    words = {"job", *re.findall(r"\w+", " ".join([re.sub("#.*", "", config), *given]))}
    for name in shared:
        of_loader = _OF_A_LOADER.fullmatch(name)
        if of_loader[1] in words if of_loader else not name.endswith(".py"):
            own.add(name)
    # If the config chooses a loader, then f"_loaders.{name}" stands for that one and not for all.
    return reached(files, own, ignored="_loaders/*" if "loader" in words else "")


def reached(files: Mapping[str, bytes], roots: set[str], ignored: str = "") -> set[str]:
    """The roots, and the modules that they import directly or indirectly."""
    found, pending = set(roots), [name for name in roots if name.endswith((".py", ".yaml"))]
    while pending and (others := [file for file in files.keys() - found if file.endswith(".py")]):
        paths = _imports(name := pending.pop(), files[name]) - {ignored}
        pending += (file for file in others if any(_runs(path, file) for path in paths))
        found.update(pending)
    return found


def _text(content: bytes) -> str:
    """The text without tabs, continued lines and the NULs of UTF-16."""
    return re.sub(r"\t|\\\r?\n", " ", content.replace(b"\0", b"").decode(errors="replace"))


@lru_cache  # each point of a study asks about the same files
def _imports(name: str, content: bytes) -> set[str]:
    """What a file may import or open, as paths such as `_common/text/Glove` or `_common/*`."""
    text, paths = _text(content), set[str]()
    for dots, module, listed in _IMPORT.findall(text):
        start = name + "/.." * len(dots) if dots else "."
        for word in re.findall(r"[\w.*]+", listed):
            path = posixpath.normpath(start + f"/{module}/{word}".replace(".", "/"))
            paths |= {path, f"{path}/*"}
    for dotted, package in _QUOTED.findall(text):
        paths |= {dotted.replace(".", "/"), f"{package}/*"}
    is_shared = name.startswith(("_common/", "_loaders/"))
    if _COMPUTED.search(text) or (is_shared and re.search("__file__(?! *=)", text)):
        paths |= {"_common/*", "_loaders/*"}
    return {path for path in paths if path.startswith(("_common", "_loaders"))}


def _runs(path: str, file: str) -> bool:
    """Whether importing the path may run the file: `a/b/c` runs a/__init__.py and a/b.py."""
    module = file.removesuffix(".py").removesuffix("/__init__")
    return f"{path}/".startswith(f"{module}/") or (path[-1] == "*" and file.startswith(path[:-1]))
