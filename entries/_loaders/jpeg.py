"""Takes a random crop of a JPEG, and decodes as little of the file as possible.

A JPEG is a run of blocks of 8 or 16 pixels square, row by row. Normally a block can be found only
by decoding all those before it. If a restart marker follows each block, as `restarts.py` arranges,
the crop's blocks can be cut out and decoded alone.
"""

import io
import math
import random
import struct
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from _loaders import augment
from _loaders.augment import Box
from _loaders.job import Bytes

START, END = b"\xff\xd8", b"\xff\xd9"
# The second bytes of markers. The eight restart markers, from RESTART up, must come in turn.
SEQUENTIAL, PROGRESSIVE, RESTART, SCAN, INTERVAL = (0xC0, 0xC1), 0xC2, 0xD0, 0xDA, 0xDD
SIDES = struct.Struct(">HHB")  # height, width, channels
# The colour space to decode to, by channel count. Four bytes a pixel vectorise best.
LAYOUTS = {1: ("GRAY", cv2.COLOR_GRAY2RGB), 3: ("RGBX", cv2.COLOR_RGBA2RGB)}


class Header(NamedTuple):
    sides: int  # the offset of the height, width and channel count
    blocks: int  # the offset of the first block
    marked: bool  # whether a restart marker follows each block


def crop_into(out: Bytes, path: str, smallest: float, draw: random.Random) -> None:
    """Fill (size, size, 3) with a random box in RGB, mirrored half of the time."""
    with io.FileIO(path) as file:
        data = bytearray(file.readall())
    try:
        _crop_jpeg(out, data, smallest, draw)
    except (ValueError, IndexError, struct.error):  # Pillow reads the rest, or says what is wrong
        out[:] = augment.cropped(path, len(out), smallest, draw)


def _crop_jpeg(out: Bytes, data: bytearray, smallest: float, draw: random.Random) -> None:
    header, size = _read_header(data), len(out)
    height, width, channels = SIDES.unpack_from(data, header.sides)
    if channels not in LAYOUTS or not height * width or data.rfind(END) < header.blocks:
        raise ValueError("CMYK, or cut off")
    box = augment.random_box(width, height, smallest, draw)
    if header.marked:
        data, box, width = _cut_out(data, header, box)
    left, top, right, bottom = box
    # A JPEG decodes from the top down. Patching the header's height makes the decoder stop at the
    # bottom of the crop.
    SIDES.pack_into(data, header.sides, bottom, width, channels)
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
    inside = rows[int(top * scale) :, int(left * scale) : math.ceil(right * scale)]
    x, y = left * scale % 1, top * scale % 1
    if draw.random() < 0.5:
        x, across = x + size * across, -across
    # This affine map from output pixels to decoded pixels scales and mirrors at once.
    where = np.array([[across, 0, x + across / 2 - 0.5], [0, down, y + down / 2 - 0.5]])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(inside, where, (size, size), None, how, cv2.BORDER_REPLICATE)
    cv2.cvtColor(crop, to_rgb, out)


def _read_header(data: bytearray) -> Header:
    if not data.startswith(START):
        raise ValueError("not a JPEG")
    at, sides, sequential, interval = len(START), 0, False, 0
    while data[at] == 0xFF:
        marker, end = data[at + 1], at + 2 + (data[at + 2] << 8 | data[at + 3])
        if marker in SEQUENTIAL or marker == PROGRESSIVE:
            sides, sequential = at + 5, marker != PROGRESSIVE
        elif marker == INTERVAL:
            interval = data[at + 4] << 8 | data[at + 5]
        elif marker == SCAN and sides:
            return Header(sides, end, sequential and interval == 1)
        at = end
    raise ValueError("not a usual JPEG")


def _cut_out(data: bytearray, header: Header, box: Box) -> tuple[bytearray, Box, int]:
    """Make a JPEG of the blocks that the box touches. Return it, the box in it, and its width."""
    height, width, channels = SIDES.unpack_from(data, header.sides)
    # Each colour channel has a byte that says how finely it is sampled, across and down.
    sampling = data[header.sides + 6 : header.sides + 15 : 3] if channels == 3 else b"\x11"
    wide, high = 8 * max(byte >> 4 for byte in sampling), 8 * max(byte & 15 for byte in sampling)
    array = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(array[header.blocks : -1] == 0xFF) + (header.blocks + 1)
    ends = ends[array[ends] != 0]  # FF 00 is data. Any other pair is the marker that ends a block.
    columns = math.ceil(width / wide)
    if len(ends) != columns * math.ceil(height / high):  # such as one scan for each channel
        return data, box, width

    left, top, right, bottom = box
    column, row = left // wide, top // high
    chosen = ends.reshape(-1, columns)[
        row : math.ceil(bottom / high), column : math.ceil(right / wide)
    ]
    array[chosen] = (RESTART + (np.arange(chosen.size) & 7)).reshape(chosen.shape)
    array[chosen[-1, -1]] = END[1]
    before = np.append(header.blocks - 1, ends)[row * columns + column :: columns].tolist()
    view, spans = memoryview(data), zip(before, chosen[:, -1].tolist(), strict=False)
    parts = [view[: header.blocks], *(view[first + 1 : last + 1] for first, last in spans)]
    x, y = column * wide, row * high
    return bytearray().join(parts), (left - x, top - y, right - x, bottom - y), right - x
