"""S3-compatible storage, for the remote mode. It is the one that the user names, and no other."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from dawnbench.system import console
from dawnbench.system.errors import UserError

NEEDED = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
SECRET = ("AWS_SESSION_TOKEN", *reversed(NEEDED))
UPLOADS_AT_ONCE = 8


class Bucket:
    def __init__(self, url: str) -> None:
        # Without keys, S3 clients go and ask a cloud's metadata address for some.
        if missing := [name for name in NEEDED if not os.environ.get(name)]:
            raise UserError(f"mode=remote needs {', '.join(missing)} in the environment.")
        names = (*SECRET, "AWS_REGION")
        self.access = {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        self.access |= {name: os.environ[name] for name in names if os.environ.get(name)}
        self._url = url.rstrip("/")
        self._held("")

    def holding(self, folder: Path, name: str) -> str:
        """The address of a copy of the folder. Files that are there already are not sent again."""
        held, store = self._held(name), self._store()
        files = (path for path in folder.rglob("*") if path.is_file())
        keyed = {f"{name}/{path.relative_to(folder).as_posix()}": path for path in files}
        if lacking := [key for key, path in keyed.items() if held.get(key) != path.stat().st_size]:
            title = f"Copying {len(lacking):,} files to {self._url}/{name}"
            with console.activity(title), ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
                try:
                    list(pool.map(lambda key: store.put(key, keyed[key]), lacking))
                except BaseError as error:
                    raise self._unusable(error) from None
        return f"{self._url}/{name}"

    def hidden(self, text: str) -> str:
        """A client's error may quote the endpoint or the keys."""
        for name in SECRET:
            if value := self.access.get(name):
                text = text.replace(value.rstrip("/"), f"${name}")
        return text

    def _store(self) -> S3Store:
        return S3Store.from_url(
            self._url,
            region=self.access["AWS_REGION"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 3},
        )

    def _held(self, name: str) -> dict[str, int]:
        try:
            listing = (
                self._store().list_with_delimiter()["objects"]
                if not name
                else (self._store().list(name).collect())
            )
        except (BaseError, OSError) as error:
            raise self._unusable(error) from None
        return {found["path"]: found["size"] for found in listing}

    def _unusable(self, error: Exception) -> UserError:
        reason = str(error).partition("\n\nDebug source")[0]
        return UserError(f"{self._url} cannot be used: {' '.join(reason.split()):.400}")
