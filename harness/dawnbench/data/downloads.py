"""Downloading a published file and verifying its checksum, with retries and mirrors."""

import time
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from dawnbench.system import UserError, cache, console, paths
from dawnbench.system.files import checksum, digest, failed_download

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
    """If the file is a zip archive, these are the files to take from it."""

    def __str__(self) -> str:
        return f"{self.file} ({self.megabytes} MB)" if self.megabytes else self.file

    @property
    def path(self) -> Path:
        return paths.cache("downloads") / digest(*self.checksums)[:16] / self.file

    def matches(self, path: Path) -> bool:
        kinds = (known.partition(":") for known in self.checksums)
        return any(checksum(path, algorithm) == value for algorithm, _, value in kinds)


def fetch(download: Download, supply_command: str, has_stand_in: bool = True) -> Path:
    """Return the file's path in the cache. If that fails, the error advises `supply_command`."""
    path = download.path

    def try_each_url() -> None:
        if path.exists():
            console.say(f"{path} has changed. Downloading it again.", "yellow")
        lines = [f"Cannot download {download.file}."]
        for url in download.urls:
            if not (reason := _retrieve_with_retries(download, url)):
                return
            lines.append(f"  {url}: {reason}")
        lines.append(f"If you have the file, run `{supply_command}`.")
        raise UserError("\n".join([*lines, TRY_SMOKE] if has_stand_in else lines))

    def is_ready() -> bool:
        return path.exists() and download.matches(path)

    cache.ensure(path.parent, f"download {download.file}", is_ready, try_each_url)
    return path


def _retrieve_with_retries(download: Download, url: str) -> str | None:
    """Return None on success, or else the reason why the last attempt failed."""
    from requests import exceptions

    for attempt in range(1, ATTEMPTS + 1):
        time.sleep((attempt - 1) / 2)
        try:
            _retrieve(download, url, attempt)
            return None
        except exceptions.HTTPError as error:
            reason = f"HTTP {(status := error.response.status_code)}"
            if status < 500 and status != 429:
                return reason
        except exceptions.SSLError:
            return "its certificate is not trusted"
        except exceptions.ConnectTimeout:
            return "no connection"
        except exceptions.ConnectionError:
            reason = "no connection"
        except exceptions.RequestException:
            reason = "the transfer broke off"
        except ValueError as error:
            return str(error)
    return reason


def _retrieve(download: Download, url: str, attempt: int) -> None:
    import requests

    draft = download.path.with_name(".draft")
    draft.parent.mkdir(exist_ok=True)
    try:
        with (
            console.activity(f"Downloading {download}", quiet=attempt > 1) as activity,
            draft.open("wb") as file,
            requests.get(url, stream=True, timeout=TIMEOUT) as response,
        ):
            response.raise_for_status()
            activity.total = int(response.headers.get("content-length", 0)) or None
            for chunk in response.iter_content(2**18):
                file.write(chunk)
                activity.update(response.raw.tell(), f"{file.tell() / 1e6:.0f} MB")
        if not download.matches(draft):
            fault = "the file there does not have the published checksum"
            raise ValueError(f"{fault}: it {cause}" if (cause := failed_download(draft)) else fault)
        draft.replace(download.path)
    finally:
        draft.unlink(missing_ok=True)
