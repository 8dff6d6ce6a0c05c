"""Where a copy in the cache was made from, so that it can be made again."""

import json
from contextlib import suppress
from pathlib import Path

from dawnbench.system.errors import UserError
from dawnbench.system.files import read_json, write_text


def record(copy: Path, files: dict[str, Path]) -> None:
    write_text(_note(copy), json.dumps({key: str(path.absolute()) for key, path in files.items()}))


def known(copy: Path) -> dict[str, Path] | None:
    with suppress(UserError):
        return {key: Path(path) for key, path in read_json(_note(copy)).items()}
    return None


def _note(copy: Path) -> Path:
    return copy.with_name(f".{copy.name}.origin")
