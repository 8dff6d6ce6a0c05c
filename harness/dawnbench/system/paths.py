"""Where the project's files and the user's cache are."""

import os
import platform
import re
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these folders inside the package; a checkout has them at its root.
IN_CHECKOUT = not (PACKAGE / "project").is_dir()
PROJECT = PACKAGE.parents[1] if IN_CHECKOUT else PACKAGE / "project"
CONF = PROJECT / "conf"
DOCKER = PROJECT / "docker"
ENTRIES = PROJECT / "entries"
TEMPLATES = PROJECT / "templates"


def cache(*parts: str) -> Path:
    """A folder in the cache of data, assets and environments, made on first use."""
    home = Path(os.environ.get("DAWNBENCH_HOME") or user_cache_path("dawnbench"))
    folder = home.expanduser().resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def scratch() -> Path:
    """Where this machine's runs work. A cluster's nodes may share the cache, but not this."""
    return cache("scratch", platform.node() or "host")


def is_abandoned(path: Path) -> bool:
    """Whether a path is in a scratch folder, named `PID-...`, whose process has ended."""
    import psutil

    owner = re.match(rf"{re.escape(str(scratch()))}/(\d+)-", str(path))
    return owner is not None and not psutil.pid_exists(int(owner[1]))


def without_home(text: str) -> str:
    home = str(Path.home())
    return re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text) if len(home) > 1 else text


def without_folders(message: str) -> str:
    """An error as it may be published: of each absolute path, only the last part."""
    return re.sub(
        r"(?<![\w:/.])(?:/[^/\s'\"]+){1,}/(?=[^/\s])",
        "",
        without_home(message).replace("~/", "/~/"),
    )


def with_home(text: str) -> str:
    return re.sub(r"(?<=[=,:\['\"])~(?=/|$)", lambda _: str(Path.home()), text)
