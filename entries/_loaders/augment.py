"""The standard augmentation, for loaders whose library has none of its own."""

import io
import math
import random

import numpy as np
from PIL import Image

from _loaders.job import Bytes

PAD = 4
WIDEST = 4 / 3  # a crop's sides are at most this unequal
TRIES = 10

Box = tuple[int, int, int, int]  # left, top, right, bottom


def random_box(width: int, height: int, smallest: float, draw: random.Random) -> Box:
    """The usual random resized crop: a uniform area and log-uniform shape, drawn until it fits."""
    for _ in range(TRIES):
        area, shape = draw.uniform(smallest, 1) * width * height, WIDEST ** draw.uniform(-1, 1)
        across, down = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < across <= width and 0 < down <= height:
            left = int(draw.random() * (width - across + 1))
            top = int(draw.random() * (height - down + 1))
            return left, top, left + across, top + down
    across, down = min(width, round(height * WIDEST)), min(height, round(width * WIDEST))
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def cropped(file: str | bytes, size: int, smallest: float, draw: random.Random) -> Bytes:
    """Decode a path or bytes with Pillow, and crop and mirror it as torchvision would."""
    with Image.open(file if isinstance(file, str) else io.BytesIO(file)) as image:
        part = image.crop(random_box(*image.size, smallest, draw))
    rgb = part if part.mode == "RGB" else part.convert("RGB")
    crop = rgb.resize((size, size), Image.Resampling.BILINEAR)
    if draw.random() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.asarray(crop)


def shifted(image: Bytes, draw: random.Random) -> Bytes:
    """Randomly shift and mirror one (H, W, 3) image."""
    height, width, _ = image.shape
    padded = np.zeros((height + 2 * PAD, width + 2 * PAD, 3), np.uint8)
    padded[PAD:-PAD, PAD:-PAD] = image
    top, left = divmod(int(draw.random() * (2 * PAD + 1) ** 2), 2 * PAD + 1)
    crop = padded[top : top + height, left : left + width]
    return crop[:, ::-1] if draw.random() < 0.5 else crop
