"""The entry's end of the socket to the referee."""

import os
import select
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from dawnbench.entry import wire


class Link:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._reader = self._socket.makefile("rb")
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        self._sending = threading.Lock()
        threading.Thread(target=self._end_with_the_referee, daemon=True).start()

    def send(self, message: Any, as_array: bool = False) -> None:
        encoded = wire.encode_batch(message) if as_array else wire.encode(message)
        with self._sending:
            self._socket.sendall(encoded)

    def receive(self) -> Any:
        wire.spin(self._readable)
        if not (header := self._reader.read(wire.HEADER.size)):
            self._end_with_the_referee()
        kind, length = wire.HEADER.unpack(header)
        body = bytearray(length)
        self._reader.readinto(body)
        return wire.decode(kind, body)

    def _end_with_the_referee(self) -> None:
        """Kill the entry's processes once the referee is gone, so that none trains unattended."""
        hangup = select.poll()
        hangup.register(self._socket, select.POLLHUP)
        hangup.poll()
        for child in descendants(os.getpid()):  # some may have left the process group
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
        os.killpg(0, signal.SIGKILL)


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [inner for child in children for inner in descendants(child)]
