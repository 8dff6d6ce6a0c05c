"""CIFAR-10, from the official binary archive or the files in it."""

import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from dawnbench.errors import UserError
from dawnbench.tasks.images import ImageTask, Split

RECORD_BYTES = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
BATCH_BYTES = 10_000 * RECORD_BYTES


class Cifar10(ImageTask):
    shape = (32, 32, 3)

    def prepare(self, files: Mapping[str, Path], out: Path) -> str:
        *train, test = names = self.rules.also_from[0]
        if archive := files.get(self.rules.downloads[0].file):
            batches = _unpack(archive, names)
        else:
            batches = {name: files[name].read_bytes() for name in names}
        for name in names:
            size = len(batches.get(name, b""))
            if not size or size % RECORD_BYTES or max(batches[name][::RECORD_BYTES]) > 9:
                raise UserError(
                    f"{name} in {archive or files[name].parent} is missing, cut off or not "
                    f"CIFAR-10: it has {size:,} bytes, and a whole batch has {BATCH_BYTES:,}."
                )
        return self.write(_split(b"".join(batches[n] for n in train)), _split(batches[test]), out)


def _unpack(archive: Path, names: list[str]) -> dict[str, bytes]:
    batches = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = PurePosixPath(member.name).name
                if name in names and member.isfile() and (file := tar.extractfile(member)):
                    batches[name] = file.read(BATCH_BYTES + 1)
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        raise UserError(f"{archive} is cut off or not a tar archive. Download it again.") from None
    return batches


def _split(content: bytes) -> Split:
    records = np.frombuffer(content, np.uint8).reshape(-1, RECORD_BYTES)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
