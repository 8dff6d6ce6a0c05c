"""Fetching a published file, with its checksum, retries and a second source."""

import time
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from dawnbench.system import console, paths
from dawnbench.system.errors import UserError
from dawnbench.system.files import checksum, digest, filling_cache, impostor, locked

ATTEMPTS = 3
TIMEOUT = (4, 30)  # seconds to connect, and between bytes
TRY_SMOKE = "To try the entry offline on made-up data, add SMOKE=1 (make) or smoke=true."
FileName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Download(BaseModel, extra="forbid", frozen=True):
    file: FileName
    urls: list[Annotated[str, Field(pattern=r"^https?://")]]
    checksums: list[Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")]]
    megabytes: int | None = None
    members: list[FileName] = []
    """For a zip file, the files in it that are wanted."""

    def __str__(self) -> str:
        return f"{self.file} ({self.megabytes} MB)" if self.megabytes else self.file

    @property
    def path(self) -> Path:
        return paths.cache("downloads") / digest(*self.checksums)[:16] / self.file

    def matches(self, path: Path) -> bool:
        kinds = (known.partition(":") for known in self.checksums)
        return any(checksum(path, algorithm) == value for algorithm, _, value in kinds)


def fetch(download: Download, supply_command: str, has_stand_in: bool = True) -> Path:
    """The file's path in the cache. `supply_command` is how a user can provide it instead."""
    import requests

    with filling_cache(f"download {download.file}"), locked(download.path.parent):
        if download.path.exists():
            if download.matches(download.path):
                return download.path
            console.say(f"{download.path} has changed. Downloading it again.", "yellow")
        failures = []
        for url in download.urls:
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    _retrieve(download, url, attempt)
                    return download.path
                except (requests.RequestException, ValueError) as error:
                    reason, may_pass = _diagnose(error)
                if not may_pass or attempt == ATTEMPTS:
                    failures.append(f"  {url}: {reason}")
                    break
                time.sleep(attempt / 2)
    advice = [f"If you have the file, run `{supply_command}`."]
    if has_stand_in:
        advice.append(TRY_SMOKE)
    raise UserError("\n".join([f"Cannot download {download.file}.", *failures, *advice]))


def _retrieve(download: Download, url: str, attempt: int) -> None:
    import pooch

    draft = download.path.with_name(".draft")
    draft.parent.mkdir(exist_ok=True)
    try:
        with console.activity(f"Downloading {download}", quiet=attempt > 1) as activity:
            bar = _Bar(activity)
            downloader = pooch.HTTPDownloader(bar, chunk_size=2**18, timeout=TIMEOUT)
            downloader(url, str(draft), None)
        if not download.matches(draft):
            fault = "the file there does not have the published checksum"
            raise ValueError(f"{fault}: it {cause}" if (cause := impostor(draft)) else fault)
        draft.replace(download.path)
    finally:
        draft.unlink(missing_ok=True)


def _diagnose(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether another attempt at the same source may pass."""
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"HTTP {status}", status >= 500 or status == 429
    if isinstance(error, exceptions.SSLError):
        return "its certificate is not trusted", False
    if isinstance(error, exceptions.ConnectTimeout):
        return "no connection", False
    if isinstance(error, exceptions.ConnectionError):
        return "no connection", True
    if isinstance(error, exceptions.RequestException):
        return "the transfer broke off", True
    return str(error), False


class _Bar:
    """Our progress display, in the shape that pooch expects."""

    def __init__(self, activity: console.Activity) -> None:
        self.total = self._done = 0
        self._activity = activity

    def update(self, count: int) -> None:
        self._done += count
        self._activity.total = max(self.total, self._done) if self.total else None
        self._activity.update(self._done, f"{self._done / 1e6:.0f} MB")

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass
