"""From validation files to the array that an entry is given."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field, model_validator

from dawnbench.errors import UserError

Pixels = Annotated[int, Field(ge=8, le=1024)]


class View(BaseModel, extra="forbid", frozen=True, strict=True):
    """The `validation` block of an entry's config."""

    resize: Pixels = 256
    """The shorter side is scaled to this."""
    crop: Pixels = 224
    """The side of the square that is then cut from the middle."""
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    @model_validator(mode="after")
    def _crop_fits(self) -> "View":
        if self.crop > self.resize:
            raise ValueError(f"crop is {self.crop}, so resize must be that or more")
        return self

    def batch(self, paths: Sequence[Path]) -> NDArray[np.uint8]:
        """(N, crop, crop, 3), in RGB."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.stack(list(pool.map(self._image, paths)))

    def _image(self, path: Path) -> NDArray[np.uint8]:
        with _opened(path, path.name) as image:
            side = min(image.size) * self.crop / self.resize
            left, top = (image.width - side) / 2, (image.height - side) / 2
            box = (left, top, left + side, top + side)
            method = Image.Resampling[self.interpolation.upper()]
            return np.asarray(image.convert("RGB").resize((self.crop, self.crop), method, box))


def check_decodes(path: Path, name: str) -> None:
    """Find a broken validation file now, and not after days of training."""
    with _opened(path, name) as image:
        image.draft(None, (1, 1))
        image.load()


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=("JPEG", "PNG")) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(
            f"The validation image {name} is missing, cut off or too large to decode. "
            "Replace it, and supply the data again."
        ) from None
