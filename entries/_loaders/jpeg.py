"""Takes a random crop of a JPEG, and decodes as little of the file as possible."""

import io
import math
import random
import struct

import cv2
import numpy as np
import simplejpeg

from _loaders import augment
from _loaders.job import Bytes

START, END = b"\xff\xd8", b"\xff\xd9"
FRAMES = (0xC0, 0xC1, 0xC2)  # the markers of the segment that holds the size
SIDES = struct.Struct(">HHB")  # height, width, channels
# The colour space to decode to, by channel count. Four bytes a pixel vectorise best.
LAYOUTS = {1: ("GRAY", cv2.COLOR_GRAY2RGB), 3: ("RGBX", cv2.COLOR_RGBA2RGB)}


def crop_into(out: Bytes, path: str, smallest: float, draw: random.Random) -> None:
    """Fill (size, size, 3) with a random box in RGB, mirrored half of the time."""
    with io.FileIO(path) as file:
        data = bytearray(file.readall())
    try:
        _crop_jpeg(out, data, smallest, draw)
    except (ValueError, IndexError, struct.error):  # Pillow reads the rest, or says what is wrong
        out[:] = augment.cropped(path, len(out), smallest, draw)


def _crop_jpeg(out: Bytes, data: bytearray, smallest: float, draw: random.Random) -> None:
    at, size = _where_the_sides_are(data), len(out)
    height, width, channels = SIDES.unpack_from(data, at)
    if channels not in LAYOUTS or not height * width or data.rfind(END) < at:
        raise ValueError("CMYK, or cut off")
    left, top, right, bottom = augment.random_box(width, height, smallest, draw)
    # A JPEG decodes from the top down. Patching the header's height makes the decoder stop at the
    # bottom of the crop.
    SIDES.pack_into(data, at, bottom, width, channels)
    # The decoder can also downscale by 2, 4 or 8, which saves work and prevents aliasing.
    excess = min(right - left, bottom - top) / size
    scale = next((1 / n for n in (8, 4, 2) if excess >= n), 1)
    layout, to_rgb = LAYOUTS[channels]
    rows = simplejpeg.decode_jpeg(
        data,
        layout,
        fastdct=True,
        fastupsample=True,
        min_width=math.ceil(width * scale),
        min_height=math.ceil(bottom * scale),
        strict=False,  # The patched height leaves unread data, which is not an error.
    )
    across, down = (right - left) * scale / size, (bottom - top) * scale / size
    if draw.random() < 0.5:
        left, across = right, -across
    # This affine map from output pixels to decoded pixels crops, scales and mirrors at once.
    where = [[across, 0, left * scale + across / 2 - 0.5], [0, down, top * scale + down / 2 - 0.5]]
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(rows, np.array(where), (size, size), None, how, cv2.BORDER_REPLICATE)
    cv2.cvtColor(crop, to_rgb, out)


def _where_the_sides_are(data: bytearray) -> int:
    if not data.startswith(START):
        raise ValueError("not a JPEG")
    at = len(START)
    while data[at] == 0xFF:
        if data[at + 1] in FRAMES:
            return at + 5
        at += 2 + (data[at + 2] << 8 | data[at + 3])
    raise ValueError("not a usual JPEG")
