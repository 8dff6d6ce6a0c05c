"""Whether an entry's requirements and Dockerfile will install the same thing next year."""

import re
from collections.abc import Iterator
from string import Template

from packaging.utils import canonicalize_name

from dawnbench.config import requirements
from dawnbench.config.entries import FRAMEWORKS, Entry, Files
from dawnbench.results.schema import EntryRecord

COME_WITH_PYTHON = {"python", "pip", "setuptools", "wheel"}


def loose_requirements(files: Files) -> Iterator[requirements.Line]:
    """Each requirement that does not name exactly one version. The entry's own files are fixed."""
    for line in requirements.read(files):
        is_local = line.text.removeprefix("-e").strip().startswith("./")
        if not (line.is_option or is_local or _is_pinned(line)):
            yield line


def _is_pinned(line: requirements.Line) -> bool:
    if "://" in line.text:
        return bool(re.search(r"@[0-9a-f]{40}\b|#sha256=[0-9a-f]{64}", line.text))
    specifiers = line.requirement.specifier if line.requirement else ()
    return any(s.operator in ("==", "===") and "*" not in s.version for s in specifiers)


def _is_by_name(line: requirements.Line) -> bool:
    return bool(line.requirement and not line.requirement.url)


def loose_images(dockerfile: str) -> Iterator[tuple[int, str]]:
    """The number and image of each FROM line that names neither a version nor a digest."""
    ours = {"scratch", *(f"dawnbench-{framework}" for framework in FRAMEWORKS)}
    arguments: dict[str, str] = {}
    for number, line in enumerate(dockerfile.lower().splitlines(), 1):
        if argument := re.match(r"\s*arg\s+(\w+)=[\"']?([^\s\"']*)", line):
            arguments[argument[1]] = argument[2]
        if named := re.match(r"\s*from\s+(?:--\S+\s+)*(\S+)(?:\s+as\s+(\S+))?", line):
            image = Template(named[1]).safe_substitute(arguments)
            if image not in ours and not re.search(r":(?!latest$)[\w.-]+$", image):
                yield number, image
            ours.add(named[2])


def unlisted(entry: Entry, recorded: EntryRecord) -> list[str]:
    """`name==version` for each installed package that neither the entry nor its base pins."""
    # A name without a version, such as `timm`, is listed with the version that it got.
    lines = [n for n in requirements.read(entry.files) if _is_pinned(n) or not _is_by_name(n)]
    texts = [entry.text("Dockerfile"), entry.layer.pins if entry.layer else ""]
    named = [name for text in texts for name in re.findall(r"([\w.-]+)(?:\[[^]]*\])?==", text)]
    # An address or a folder names its package in `#egg=`, or else by its last part.
    named += (re.split(r"#egg=|/", re.sub(r"(\.git)?@\w+$|/$", "", n.text))[-1] for n in lines)
    base = [line for name in entry.pins for line in requirements.read(entry.pins, name)]
    known = COME_WITH_PYTHON | {*requirements.versions(lines), *map(canonicalize_name, named)}
    known |= requirements.versions(base).keys() - recorded.changed_pins.keys()
    return [f"{n}=={v}" for n, v in recorded.packages.items() if canonicalize_name(n) not in known]
