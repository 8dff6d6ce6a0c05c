"""Paths: the project's files, the cache, and those that a user types or a result publishes."""

import os
import re
from pathlib import Path

from dawnbench.system.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these folders inside the package; a checkout has them at its root.
IN_CHECKOUT = not (PACKAGE / "project").is_dir()
PROJECT = PACKAGE.parents[1] if IN_CHECKOUT else PACKAGE / "project"
CONF = PROJECT / "conf"
DOCKER = PROJECT / "docker"
ENTRIES = PROJECT / "entries"
TEMPLATES = PROJECT / "templates"


def from_user(text: str, variable: str = "") -> Path:
    """Turn any path that a user typed into a Path, with `~` expanded. It need not exist yet."""
    where = f"{variable}={text}" if variable else text
    if (expanded := os.path.expanduser(text)).startswith("~"):  # noqa: PTH111, as it keeps ./~x
        user = text[1:].partition("/")[0]
        raise UserError(f"{where}: there is no user '{user}'. Write ~/{text[1:]} or ./{text}.")
    if Path(os.path.realpath(expanded)).is_symlink():
        raise UserError(f"{where} is a link that leads back to itself. Remove the link.")
    return Path(expanded)


def cache(*parts: str) -> Path:
    """Return a folder in the cache of data, assets and environments, making it if need be."""
    from platformdirs import user_cache_path

    home = os.environ.get("DAWNBENCH_HOME") or str(user_cache_path("dawnbench"))
    folder = from_user(home, "DAWNBENCH_HOME").resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def scratch() -> Path:
    """The folder for runs' temporary files. Cluster nodes that share a cache each get their own."""
    return cache("scratch", os.uname().nodename or "host")


def is_abandoned(path: Path) -> bool:
    """Whether a path is in a scratch folder, named `PID-...`, whose process has ended."""
    import psutil

    owner = re.match(rf"{re.escape(str(scratch()))}/(\d+)-", str(path))
    return owner is not None and not psutil.pid_exists(int(owner[1]))


def without_home(text: str) -> str:
    home = str(Path.home())
    return re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text) if len(home) > 1 else text


def without_folders(message: str) -> str:
    """Make an error fit to publish: `/home/ann/data/x.npy` becomes `x.npy`."""
    text = without_home(message).replace("~/", "/~/")
    return re.sub(r"(?<![\w:/.])(?:/[^/\s'\"]+)+/(?=[^/\s])", "", text)


def with_home(text: str) -> str:
    return re.sub(r"(?<=[=,:\['\"])~(?=/|$)", lambda _: str(Path.home()), text)
