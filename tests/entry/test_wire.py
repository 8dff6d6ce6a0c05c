"""The wire protocol and the referee's end of it, on generated messages and on garbage."""

import socket
import struct
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dawnbench.entry import wire
from dawnbench.runtimes.channel import Channel, Closed, parse
from dawnbench.system import EntryError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
messages = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=9),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9), inner),
    max_leaves=8,
)


def received(stream, piece=2**16, takes_arrays=False):
    """What the referee makes of bytes that arrive `piece` at a time, until they end."""
    pieces = (stream[at : at + piece] for at in range(0, len(stream), piece))
    with socket.socket(socket.AF_UNIX) as unconnected:
        channel = Channel(unconnected, lambda: None)
    channel._socket = SimpleNamespace(recv=lambda _: next(pieces, b""))
    channel.takes_arrays, found = takes_arrays, []
    with suppress(Closed):
        while True:
            found.append(parse(channel.receive()))
    return found


@seeded
@given(st.lists(messages, max_size=4), st.integers(1, 40))
def test_messages_arrive_whole_and_in_order_however_they_are_split(sent, piece):
    assert received(b"".join(map(wire.encode, sent)), piece) == sent


@seeded
@given(messages, messages, st.data())
def test_a_message_that_is_cut_off_is_never_delivered(whole, last, data):
    encoded = wire.encode(last)
    kept = data.draw(st.integers(0, len(encoded) - 1))
    assert received(wire.encode(whole) + encoded[:kept]) == [whole]


@seeded
@given(st.integers(0, 255), st.integers(32 * 2**20 + 1, 2**64 - 1))
def test_a_huge_message_is_refused_on_its_header_alone(kind, length):
    with pytest.raises(EntryError, match="over 32 MiB"):
        received(struct.pack("<BQ", kind, length))


@seeded
@given(st.integers(0, 255), st.binary().map(b"{{".__add__) | st.just(b"[" * 10**5))
def test_garbage_of_any_kind_is_the_entrys_fault(kind, body):
    with pytest.raises(EntryError, match="not JSON"):
        received(struct.pack("<BQ", kind, len(body)) + body)


@seeded
@given(arrays(np.uint8, array_shapes(min_dims=4, max_dims=4, max_side=4)), st.booleans())
def test_images_arrive_unchanged_whatever_their_layout(images, transposed):
    images = images.T if transposed else images
    encoded = wire.encode_batch(images)
    kind, length = struct.unpack_from("<BQ", encoded)
    assert length == len(encoded) - 9
    assert wire.decode(kind, bytearray(encoded[9:])).tolist() == images.tolist()


@seeded
@given(arrays(st.sampled_from(["?", "u1", ">i2", "i8", "f2", "f4"]), array_shapes(max_dims=5)))
def test_an_array_of_predictions_arrives_unchanged_only_where_arrays_are_taken(array):
    (arrived,) = received(wire.encode_batch(array), takes_arrays=True)
    np.testing.assert_array_equal(arrived, array, strict=True)
    with pytest.raises(EntryError, match="not JSON"):
        received(wire.encode_batch(array))


@pytest.mark.parametrize(
    ("dtype", "axes", "length"),
    [
        *((dtype, 1, 1) for dtype in (b"|O", b"<U2", b"\xfff8", b" f,", b"2f,", b"<f1")),
        (b"<f4", 1, 3),
        (b"<f4", 1, 2**63),
        (b"<f8", 0, 0),
    ],
)
def test_an_array_that_is_not_numbers_or_not_whole_is_the_entrys_fault(dtype, axes, length):
    body = struct.pack("<3s5x6Q", dtype, axes, length, 0, 0, 0, 0) + bytes(8)
    with pytest.raises(EntryError, match="array of numbers"):
        received(struct.pack("<BQ", 1, len(body)) + body, takes_arrays=True)
