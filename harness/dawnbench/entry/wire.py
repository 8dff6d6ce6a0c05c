"""Messages between the referee and an entry: a header, then JSON or the bytes of a uint8 array."""

import json
import struct
from typing import Any

import numpy as np

JSON, ARRAY = 0, 1
HEADER = struct.Struct("<BQ")  # kind, length of the body
SHAPE = struct.Struct("<4I")  # an array is a batch of images: N, H, W, C


def encode(message: Any) -> bytes:
    if isinstance(message, np.ndarray):
        return b"".join(
            (
                HEADER.pack(ARRAY, SHAPE.size + message.size),
                SHAPE.pack(*message.shape),
                message.tobytes(),
            )
        )
    body = _to_json(message).encode()
    return HEADER.pack(JSON, len(body)) + body


def decode(kind: int, body: bytearray) -> Any:
    if kind == ARRAY:
        return np.ndarray(SHAPE.unpack_from(body), np.uint8, body, SHAPE.size)
    return json.loads(body)


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as lists and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "numpy"):
        return value.numpy()
    raise TypeError(f"a {type(value).__name__} is not a number, text, list or array")


_to_json = json.JSONEncoder(default=_plain, check_circular=False).encode
