"""The host's pip settings, and showing the progress of an installation."""

import ast
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from dawnbench.system import console

_FORWARDED = re.compile(
    r"(global|install|:env:)\.(index-url|extra-index-url|find-links|no-index|cert|trusted-host"
    r"|proxy|timeout|default-timeout)=(.*)"
)


class Failed(Exception):
    """An installation step did not succeed."""


def settings() -> dict[str, str]:
    """Where the host's pip finds packages, from its files and variables."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    found = [match.groups() for match in map(_FORWARDED.fullmatch, listing.splitlines()) if match]
    found.sort(key=lambda row: ("global", "install", ":env:").index(row[0]))
    return {key: ast.literal_eval(value) for _, key, value in found}


def ca_bundle(settings: dict[str, str]) -> Path:
    from requests import certs

    names = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
    named = (settings.get("cert"), *map(os.environ.get, names), certs.where())  # type: ignore[attr-defined]
    return next(Path(name) for name in named if name and Path(name).is_file())


def link_folders(settings: dict[str, str]) -> dict[str, Path]:
    listed = settings.get("find-links", "").split()
    links = {link: Path(link.removeprefix("file://")) for link in listed}
    return {link: path.resolve() for link, path in links.items() if path.is_dir()}


def follow(title: str, output: Iterable[str], error: type[Exception], advice: str = "") -> None:
    """Show a step's output as it comes. If it raises Failed, report that with the last lines."""
    tail: deque[str] = deque(maxlen=20)
    try:
        with console.activity(title) as activity:
            for text in output:
                for line in filter(str.strip, text.splitlines()):
                    tail.append(line[:300])
                    activity.update(note=line.strip()[:120])
    except Failed as failure:
        message = "\n  ".join([f"{title} failed: {failure}", *tail])
        raise error(f"{message}\n{advice}".strip()) from None
