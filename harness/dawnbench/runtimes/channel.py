"""The host's end of the socket. All that arrives on it is untrusted."""

import select
import socket
import struct
from collections.abc import Callable
from typing import Any

from dawnbench.entry import wire
from dawnbench.system import EntryError

MAX_BYTES = {wire.JSON: 32 * 2**20, wire.ARRAY: 2**30}
TICK_SECONDS = 0.25


class Closed(Exception):
    """The entry's end of the socket has gone."""


Message = tuple[int, bytearray]  # a message's kind and body, not yet decoded


class Channel:
    def __init__(self, connection: socket.socket, tick: Callable[[], None]) -> None:
        """`tick` is called whenever a transfer stalls or is slow, and raises to give it up."""
        # The kernel's own timeouts: Python's would add a system call to every transfer.
        timeval = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))
        connection.setblocking(True)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeval)
        self._socket, self._tick = connection, tick
        self._buffer = bytearray()
        self.takes_arrays = False
        self._readable = select.poll()
        self._readable.register(connection, select.POLLIN)

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def has_unread(self) -> bool:
        return bool(self._buffer)

    def exchange(self, encoded: bytes) -> Message:
        """Send a request, and get its answer with the least delay."""
        self.send(encoded)
        wire.spin(self._readable)
        return self.receive()

    def send(self, encoded: bytes) -> None:
        rest = memoryview(encoded)
        while True:
            try:
                if not (rest := rest[self._socket.send(rest) :]):
                    return
            except BlockingIOError:
                pass
            except ConnectionError:
                raise Closed from None
            self._tick()

    def receive(self) -> Message:
        buffer, start = self._buffer, wire.HEADER.size
        while True:
            if len(buffer) >= start:
                kind, length = wire.HEADER.unpack_from(buffer)
                kind = kind if self.takes_arrays and kind == wire.ARRAY else wire.JSON
                if (end := start + length) > MAX_BYTES[kind]:
                    raise EntryError(f"sent a message of over {MAX_BYTES[kind] >> 20} MiB")
                if len(buffer) >= end:
                    body = buffer[start:end]
                    del buffer[:end]
                    return kind, body
            if buffer:
                self._tick()
            try:
                if not (chunk := self._socket.recv(2**16)):
                    raise Closed
                buffer += chunk
            except BlockingIOError:
                self._tick()
            except ConnectionError:
                raise Closed from None


def parse(message: Message) -> Any:
    try:
        return wire.decode(*message)
    except (ValueError, TypeError, RecursionError, struct.error):
        raise EntryError("sent a message that is not JSON or an array of numbers") from None


def printable(text: str) -> str:
    """Escape lone surrogates, which JSON can carry but a UTF-8 file cannot."""
    return text.encode(errors="backslashreplace").decode()
