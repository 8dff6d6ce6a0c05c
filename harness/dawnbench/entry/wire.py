"""Messages between the referee and an entry: a header, then JSON or the bytes of an array."""

import json
import os
import re
import select
import struct
import time
from typing import Any

JSON, ARRAY = 0, 1
HEADER = struct.Struct("<BQ")  # the kind, and the length of the body
# An array's body opens with its dtype (such as "<f4"), its number of axes and up to five lengths.
LAYOUT = struct.Struct("<3s5x6Q")
SPIN_SECONDS = 100e-6


def encode(message: Any) -> bytes:
    body = _to_json(message).encode()
    return HEADER.pack(JSON, len(body)) + body


def encode_batch(batch: Any) -> bytes:
    """A list of items as JSON, or a NumPy array of items or predictions as bytes."""
    if isinstance(batch, list):
        return encode(batch)
    if batch.dtype.kind not in "biuf" or not 1 <= batch.ndim <= 5:
        raise TypeError(f"an array of {batch.dtype} {batch.shape} is not numbers with 1 to 5 axes")
    lengths = (*batch.shape, 0, 0, 0, 0)[:5]
    body: bytes = LAYOUT.pack(batch.dtype.str.encode(), batch.ndim, *lengths) + batch.tobytes()
    return HEADER.pack(ARRAY, len(body)) + body


def decode(kind: int, body: bytearray) -> Any:
    if kind == JSON:
        return json.loads(body)
    import numpy as np  # late, so that an entry can set its thread variables first

    dtype, axes, *lengths = LAYOUT.unpack_from(body)
    if not (re.fullmatch(rb"[<>|][biuf][1248]", dtype) and axes):  # an entry may send anything
        raise ValueError("it does not hold rows of numbers")
    return np.frombuffer(body, dtype.decode(), offset=LAYOUT.size).reshape(lengths[:axes])


def spin(readable: "select.poll") -> None:
    """Stay awake briefly for the next message: waking an idle core takes tens of microseconds."""
    end = time.perf_counter() + SPIN_SECONDS
    while not readable.poll(0) and time.perf_counter() < end:
        os.sched_yield()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "numpy"):
        return value.numpy()
    raise TypeError(f"a {type(value).__name__} is not a number, text, list or array")


_to_json = json.JSONEncoder(default=_plain, check_circular=False).encode
