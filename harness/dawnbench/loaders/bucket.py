"""The S3-compatible storage of the remote mode. Only the user's own endpoint is contacted."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from dawnbench.system import UserError, console

NEEDED = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
SECRET = ("AWS_SESSION_TOKEN", *reversed(NEEDED))
UPLOADS_AT_ONCE = 8


class Bucket:
    def __init__(self, url: str) -> None:
        # Without keys, S3 clients would ask a cloud's metadata address for them.
        if missing := [name for name in NEEDED if not os.environ.get(name)]:
            raise UserError(f"mode=remote needs {', '.join(missing)} in the environment.")
        names = (*SECRET, "AWS_REGION")
        self.access = {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        self.access |= {name: os.environ[name] for name in names if os.environ.get(name)}
        self._url = url.rstrip("/")
        with self._explaining_errors():
            self._store = S3Store.from_url(
                self._url,
                region=self.access["AWS_REGION"],
                client_options={"allow_http": True},
                retry_config={"max_retries": 3},
            )
            self._store.list_with_delimiter()  # a wrong key or bucket fails before any build

    def upload(self, folder: Path, name: str) -> str:
        """Copy the files that the bucket lacks, and return the URL of the folder's copy."""
        files = (path for path in folder.rglob("*") if path.is_file())
        keyed = {f"{name}/{path.relative_to(folder).as_posix()}": path for path in files}
        with self._explaining_errors():
            sizes = {stored["path"]: stored["size"] for stored in self._store.list(name).collect()}
            if todo := [key for key in keyed if sizes.get(key) != keyed[key].stat().st_size]:
                title = f"Copying {len(todo):,} files to {self._url}/{name}"
                with console.activity(title), ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
                    list(pool.map(lambda key: self._store.put(key, keyed[key]), todo))
        return f"{self._url}/{name}"

    def redact(self, text: str) -> str:
        """Remove the endpoint and the keys, which a client's error message may quote."""
        for name in SECRET:
            if value := self.access.get(name):
                text = text.replace(value.rstrip("/"), f"${name}")
        return text

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            reason = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise UserError(f"{self._url} cannot be used: {reason:.400}") from None
