"""Where the project's files and the user's cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent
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
