"""Where the project's files and the user's cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/, docker/ and entries/ inside the package; a checkout has them at its root.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
CONF = PROJECT / "conf"
DOCKER = PROJECT / "docker"
ENTRIES = PROJECT / "entries"


def cache(*parts: str) -> Path:
    """A folder in the cache of data, assets and environments, made on first use."""
    home = Path(os.environ.get("DAWNBENCH_HOME") or user_cache_path("dawnbench"))
    folder = home.expanduser().resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
