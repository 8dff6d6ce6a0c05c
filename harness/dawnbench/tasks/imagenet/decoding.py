"""Checking image files for damage, and decoding validation images into an entry's input."""

import io
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field, model_validator

from dawnbench.entry import usable_cores
from dawnbench.system import UserError

Pixels = Annotated[int, Field(ge=8, le=1024)]
ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a JPEG and of a PNG

# Pillow warns of the broken EXIF blocks in some ImageNet files, but only pixels are used here.
# The filter is global because `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", module=r"PIL\.")


class CenterCrop(BaseModel, extra="forbid", frozen=True, strict=True):
    """The `validation` block of an entry's config."""

    resize: Pixels = 256  # the shorter side is scaled to this
    crop: Pixels = 224  # the side of the square that is then cut from the middle
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    @model_validator(mode="after")
    def _crop_fits(self) -> "CenterCrop":
        if self.crop > self.resize:
            raise ValueError(f"crop is {self.crop}, so resize must be that or more")
        return self

    def batch(self, paths: Sequence[Path]) -> NDArray[np.uint8]:
        """Decode the files into one RGB array of shape (N, crop, crop, 3)."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            return np.stack(list(pool.map(self._image, paths)))

    def _image(self, path: Path) -> NDArray[np.uint8]:
        with _opened(path, path.name) as image:
            side = min(image.size) * self.crop / self.resize
            left, top = (image.width - side) / 2, (image.height - side) / 2
            box = (left, top, left + side, top + side)
            method = Image.Resampling[self.interpolation.upper()]
            return np.asarray(image.convert("RGB").resize((self.crop, self.crop), method, box))


def check_decodes(content: bytes, name: str) -> None:
    # An interrupted copy may be padded with zeros, which a JPEG decoder would accept as pixels.
    with _opened(io.BytesIO(content.rstrip(b"\0")), name) as image:
        image.draft(None, (1, 1))
        image.load()


def is_complete(content: bytes) -> bool:
    """Check a training image cheaply: parse its header, and decode it only if its end is wrong."""
    try:
        with _opened(io.BytesIO(content), ""):
            if not content.endswith(ENDINGS):
                check_decodes(content, "")
    except UserError:
        return False
    return True


@contextmanager
def _opened(file: Path | io.BytesIO, name: str) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=("JPEG", "PNG")) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(
            f"The validation image {name} is missing, cut off or too large to decode. "
            "Replace it, and supply the data again."
        ) from None
