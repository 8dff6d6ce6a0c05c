"""Messages between the referee and an entry: a header, then JSON or the bytes of a uint8 array."""

import json
import os
import select
import struct
import time
from typing import Any

JSON, ARRAY = 0, 1
HEADER = struct.Struct("<BQ")  # kind, length of the body
SHAPE = struct.Struct("<4I")  # an array is a batch of images: N, H, W, C
SPIN_SECONDS = 100e-6


def encode(message: Any) -> bytes:
    body = _to_json(message).encode()
    return HEADER.pack(JSON, len(body)) + body


def encode_items(items: Any) -> bytes:
    """A batch for the predictor. Only the referee sends arrays; it receives nothing but JSON."""
    if isinstance(items, list):
        return encode(items)
    body: bytes = SHAPE.pack(*items.shape) + items.tobytes()
    return HEADER.pack(ARRAY, len(body)) + body


def decode(kind: int, body: bytearray) -> Any:
    if kind == ARRAY:
        import numpy as np  # late, so that an entry can set its thread variables first

        return np.ndarray(SHAPE.unpack_from(body), np.uint8, body, SHAPE.size)
    return json.loads(body)


def spin(readable: "select.poll") -> None:
    """Stay awake briefly for the next message: waking an idle core takes tens of microseconds."""
    end = time.perf_counter() + SPIN_SECONDS
    while not readable.poll(0) and time.perf_counter() < end:
        os.sched_yield()


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as lists and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "numpy"):
        return value.numpy()
    raise TypeError(f"a {type(value).__name__} is not a number, text, list or array")


_to_json = json.JSONEncoder(default=_plain, check_circular=False).encode
