"""Assets that are files of a Hugging Face model at one commit."""

import fnmatch
import re
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from dawnbench.system import UserError, cache, console, paths, seals
from dawnbench.system.files import DISK_FULL, checksum_folder, digest, write_text

PICKLES = (".bin", ".ckpt", ".joblib", ".pickle", ".pkl", ".pt", ".pth")


def _commit(revision: object) -> object:
    if not (isinstance(revision, str) and re.fullmatch(r"[0-9a-f]{40}", revision)):
        raise ValueError(
            f"{revision!r} is no whole commit hash of 40 digits. A branch or a tag can move, so "
            "copy the hash from the model's history"
        )
    return revision


class HubAsset(BaseModel, extra="forbid", frozen=True):
    huggingface: Annotated[str, Field(pattern=r"^(\w[\w.-]*/)?\w[\w.-]*$")]
    revision: Annotated[str, BeforeValidator(_commit)]
    files: Annotated[list[str], Field(min_length=1)] = ["*.safetensors", "*.json"]

    def __str__(self) -> str:
        return f"{self.huggingface} from Hugging Face"

    @property
    def home(self) -> Path:
        """The cache folder, which holds the model in `files/` and its checksum in `sha256`."""
        key = digest(self.huggingface, self.revision, *sorted(self.files))
        return paths.cache("assets") / f"hub-{key[:16]}"

    def select(self, listed: list[str]) -> list[str]:
        """Choose among a repository's files. A pickle can run code, so no wildcard matches one."""
        plain = [name for name in listed if PurePosixPath(name).suffix.lower() not in PICKLES]
        chosen: set[str] = set()
        for pattern in self.files:
            matches = [pattern] if pattern in listed else fnmatch.filter(plain, pattern)
            if not matches:
                raise UserError(
                    f"{self.huggingface} has no file '{pattern}' at that revision (a pattern "
                    f"matches no pickle). It has: {', '.join(listed[:30])}."
                )
            chosen.update(matches)
        return sorted(chosen)


def fetch(model: HubAsset) -> tuple[Path, str]:
    """Return the folder of the model's files and its checksum. Only the first call downloads."""
    home, action = model.home, f"download {model}"

    def seal_old_download() -> None:  # versions before 0.3.0 wrote no seal
        with suppress(OSError, UserError):
            if (home / "sha256").read_bytes() == checksum_folder(home / "files").encode():
                seals.seal(home)

    def fill(draft: Path) -> None:
        with cache.disk_errors(action), console.activity(f"Downloading {model}"):
            _download(model, draft / "files")
            write_text(draft / "sha256", checksum_folder(draft / "files"))

    cache.ensure(home, action, lambda: seals.is_sealed(home), seal_old_download)
    seals.ensure(home, fill)
    return home / "files", (home / "sha256").read_text(encoding="ascii")


def _download(model: HubAsset, folder: Path) -> None:
    import huggingface_hub as hub

    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call, unused-ignore]
    try:
        listing = hub.model_info(model.huggingface, revision=model.revision, timeout=30)
        for name in model.select([file.rfilename for file in listing.siblings or []]):
            hub.hf_hub_download(model.huggingface, name, revision=model.revision, local_dir=folder)
    except UserError:
        raise
    except Exception as error:  # the client's versions raise errors of different libraries
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else f"{type(error).__name__}: {error}"
        advice = (
            "Check its name and revision; a gated model needs HF_TOKEN."
            if status in (401, 403, 404)
            else "Check the connection; HF_ENDPOINT names a mirror."
        )
        raise UserError(f"Cannot download {model} ({reason:.200}). {advice}") from None
    shutil.rmtree(folder / ".cache", ignore_errors=True)  # its timestamps would alter the checksum
