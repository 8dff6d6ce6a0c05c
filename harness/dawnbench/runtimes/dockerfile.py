"""Rewriting BuildKit's syntax for the classic builder, which is the one that every engine has.

For example, `RUN --mount=type=cache,target=/var/cache/apt apt-get ...` loses its mount, and a
`RUN <<EOF` block becomes `RUN ["/bin/sh", "-c", "..."]`.
"""

import json
import re
from collections.abc import Iterator

from dawnbench.config.entries import Files
from dawnbench.system import EntryError

_HEREDOC = re.compile(r"""(?:^|(?<=\s))\d*<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
_INSTRUCTION = re.compile(r"\s*(RUN|COPY|ADD)\s+((?:--\S+\s+)*)(.*)", re.IGNORECASE)
# These only make a build faster, so it gives the same files without them.
_DISPENSABLE = re.compile(r"--mount=(\S*,)?type=(cache|tmpfs)\b.*|--link(=\w+)?|--network=.*")


def for_classic_builder(dockerfile: str) -> Files:
    """The rewritten Dockerfile, and a file for each heredoc that it copies or executes."""
    files: Files = {}
    written, shell = [], ["/bin/sh", "-c"]
    lines = iter(dockerfile.split("\n"))
    for line in lines:
        while line.rstrip().endswith("\\") and not line.lstrip().startswith("#"):
            following = next((n for n in lines if n.strip() and n.lstrip()[0] != "#"), "")
            line = line.rstrip()[:-1] + following
        if chosen := re.fullmatch(r"""\s*SHELL\s+\[(\s*".*"\s*)\]\s*""", line, re.IGNORECASE):
            shell = re.findall(r'"([^"]*)"', chosen[1])
        elif instruction := _INSTRUCTION.fullmatch(line):
            word, flags, rest = instruction.groups()
            line = _rewritten(word.upper(), flags.split(), rest.strip(), lines, shell, files)
        written.append(line)
    return files | {"Dockerfile": "\n".join(written).encode()}


def _rewritten(
    word: str, flags: list[str], rest: str, lines: Iterator[str], shell: list[str], files: Files
) -> str:
    def add_file(text: str) -> str:
        files[name := f"dawnbench-heredoc-{len(files)}"] = text.encode()
        return name

    flags = [flag for flag in flags if not _DISPENSABLE.fullmatch(flag)]
    if others := [flag for flag in flags if not flag.startswith(("--from=", "--chown="))]:
        raise _unsupported(f"`{word} {others[0]}`", "Use COPY and RUN in its place.")
    markers = [] if rest.startswith("[") else list(_HEREDOC.finditer(_unquoted(rest)))
    bodies = [_body(marker, lines) for marker in markers]
    if not markers:
        return " ".join([word, *flags, rest])
    if word != "RUN":
        if len(markers) > 1 or ("$" in bodies[0] and not markers[0][2]):
            raise _unsupported(f"`{word} {rest}`", "Copy one heredoc, and quote its name: <<'EOF'.")
        target = rest[markers[0].end() :].strip()
        target += markers[0][3] if target.endswith("/") else ""
        return " ".join(["COPY", *flags, add_file(bodies[0]), target])
    if markers[0][0] != rest:  # such as `RUN python3 <<EOF`, which the shell itself can read
        ended = (f"{body}{marker[3]}\n" for body, marker in zip(bodies, markers, strict=True))
        return "RUN " + json.dumps([*shell, f"{rest}\n{''.join(ended)}"])
    if not bodies[0].startswith("#!"):
        return f"RUN {json.dumps([*shell, bodies[0]])}"
    name = add_file(bodies[0])
    return f"COPY {name} /opt/\nRUN /opt/{name}"


def _unquoted(command: str) -> str:
    """Blank out quoted text, in which `<<` starts no heredoc. A heredoc's own name is kept."""
    quoted = r"""(<<-?(["'])[\w.-]+\2)|"(?:[^"\\]|\\.)*"|'[^']*'|\$\(\(.*?\)\)"""
    return re.sub(quoted, lambda match: match[1] or "_" * len(match[0]), command)


def _body(marker: re.Match[str], lines: Iterator[str]) -> str:
    body = ""
    for line in lines:
        if (line := line.lstrip("\t") if marker[1] else line) == marker[3]:
            return body
        body += f"{line}\n"
    raise EntryError(f"The Dockerfile's heredoc {marker[0]} has no closing line {marker[3]}.")


def _unsupported(what: str, advice: str) -> EntryError:
    return EntryError(
        f"The Dockerfile's {what} needs BuildKit, and the harness has only the classic builder, "
        f"with cache mounts and heredocs added. {advice}"
    )
