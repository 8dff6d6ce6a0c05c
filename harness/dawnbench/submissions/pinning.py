"""Whether an entry's requirements and Dockerfile will install the same thing next year."""

import re
from collections.abc import Iterator
from string import Template

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dawnbench.config.entries import FRAMEWORKS, Entry

COME_WITH_PYTHON = {"python", "pip", "setuptools", "wheel"}


def loose_requirements(text: str) -> Iterator[tuple[int, str]]:
    """The number and text of each line that does not name exactly one version."""
    for number, raw in enumerate(text.splitlines(), 1):
        line = re.sub(r"(^|\s)#.*|--hash[= ]\S+|\\$", "", raw).strip()
        if line and not _is_pinned(line):
            yield number, line


def _is_pinned(line: str) -> bool:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return False
    if requirement.url:
        return bool(re.search(r"@[0-9a-f]{40}\b|#sha256=[0-9a-f]{64}", requirement.url))
    return any(s.operator in ("==", "===") and "*" not in s.version for s in requirement.specifier)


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


def unlisted(entry: Entry, installed: dict[str, str]) -> list[str]:
    """`name==version` for each installed package that no file of the entry or its base pins."""
    texts = [entry.text("requirements.txt"), *(pins.decode() for pins in entry.pins.values())]
    texts.append(entry.layer.pins if entry.layer else "")
    named = [name for text in texts for name in re.findall(r"^\s*([\w.-]+)", text, re.MULTILINE)]
    named += re.findall(r"([\w.-]+)(?:\[[^]]*\])?==", entry.text("Dockerfile"))
    known = COME_WITH_PYTHON | set(map(canonicalize_name, named))
    return [f"{name}=={v}" for name, v in installed.items() if canonicalize_name(name) not in known]
