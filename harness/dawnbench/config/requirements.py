"""Reading an entry's requirements.txt as pip does, with the files that it includes."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dawnbench.system import UserError

_INCLUDE = re.compile(r"(?:-r|--requirement)[=\s]*(.+)")
_OPTION = re.compile(r"-[cif]|--(?!editable|requirement)")


class Line(NamedTuple):
    """One requirement or option, without its comment."""

    file: str
    number: int
    text: str

    @property
    def requirement(self) -> Requirement | None:
        """None for an option, or for a path or an address without a name."""
        try:
            return Requirement(re.split(r"\s--", self.text)[0])
        except InvalidRequirement:
            return None

    @property
    def is_option(self) -> bool:
        """Such as `--extra-index-url URL`, which installs nothing by itself."""
        return bool(_OPTION.match(self.text))

    def applies_to(self, python: str) -> bool:
        marker = self.requirement and self.requirement.marker
        return not marker or marker.evaluate({"python_version": python})


def read(files: Mapping[str, bytes], name: str = "requirements.txt") -> list[Line]:
    """The lines of a file, in which each `-r FILE` is replaced by that file's lines."""
    return list(_lines(files, name, set())) if name in files else []


def versions(lines: list[Line]) -> dict[str, str]:
    """Each package that these lines name, with the version that they pin, or else ''."""
    named = (line.requirement for line in lines)
    return {
        canonicalize_name(each.name): next(
            (s.version for s in each.specifier if s.operator in ("==", "===")), ""
        )
        for each in named
        if each
    }


def changed(pins: str, installed: Mapping[str, str]) -> dict[str, str]:
    """The installed packages that `pins` has at another version, for the installed Python."""
    python = ".".join(installed.get("python", "").split(".")[:2])
    lines = read({"requirements.txt": pins.encode()})
    pinned = versions([line for line in lines if line.applies_to(python)])
    found = {canonicalize_name(name): version for name, version in installed.items()}
    return {
        name: version
        for name, version in found.items()
        if name in pinned and version.partition("+")[0] != pinned[name]
    }


def _lines(files: Mapping[str, bytes], name: str, seen: set[str]) -> Iterator[Line]:
    seen.add(name)
    text = files[name].decode(json.detect_encoding(files[name]), "replace")
    joined, first = "", 1
    for number, physical in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        joined += re.sub(r"(^|\s)#.*", "", physical).rstrip()
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        line, joined, first = Line(name, first, joined.strip()), "", number + 1
        if not (include := _INCLUDE.fullmatch(line.text)) or "://" in line.text:
            yield from [line] if line.text else []
            continue
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), include[1].strip("'\"")))
        if other not in files:
            raise UserError(f"{name}:{line.number} includes {other}, which is not in the entry.")
        if other not in seen:
            yield from _lines(files, other, seen)
