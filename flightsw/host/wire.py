"""Typed MessagePack over a socket, each message behind a marker and its length; and a satellite's messages.

Satellites' processes, remote computers and the QPU process all use this framing. The host asks and the
satellite answers, except that a satellite may call a device before it answers. A dying interpreter writes its
traceback to the same socket as plain text, which has no marker, so the host gets it whatever the cause.
"""

import socket
from collections import deque
from collections.abc import Callable
from struct import Struct
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import msgspec
import numpy as np

from flightsw.declarations import FLIGHTSW
from flightsw.executive.core import Emitted
from flightsw.executive.executive import Outputs
from flightsw.executive.software import Provision
from flightsw.executive.spacecraft import UNLIMITED, SpacecraftState
from flightsw.executive.values import encode

T = TypeVar("T")
R = TypeVar("R")
_HEADER = Struct(">BI")
_MARKER = 0
_LIMIT_BYTES = 1 << 30
_READ_BYTES = 1 << 16
_NOTHING = memoryview(b"")


class Tagged(msgspec.Struct, array_like=True, tag=True):
    """A message on a wire, known by its class's name."""


class Boot(Tagged):
    """The first request. It has no answer."""

    provision: Provision
    records: dict[str, bytes]


class Step(Tagged):
    now_ns: int
    bursts: list[tuple[int, bytes]]
    spacecraft: SpacecraftState = UNLIMITED
    is_queued: bool = False
    """Whether it was sent before the last step had been answered. That answer may make it void."""


class Work(Tagged):
    """Lets the pending jobs start, which the next step would otherwise begin with."""


class Stop(Tagged):
    pass


class DeviceReply(Tagged):
    data: bytes


class DeviceRequest(Tagged):
    device: str
    data: bytes


class Worked(Tagged):
    pass


class Stopped(Tagged):
    cpu_ns: dict[str, int]
    events: list[Emitted] = []


class NodeFailure(Tagged):
    cause: Literal["exception", "contract", "memory", "store", "cpu", "hang", "crash", "disconnected"]
    traceback: str
    """For people only."""
    plugin: str = FLIGHTSW
    hook: str = ""
    peak_bytes: int = 0
    """Of its own process, before that made this report; 0 if it made none."""


Request: TypeAlias = Boot | Step | Work | Stop | DeviceReply
Reply: TypeAlias = Outputs | Worked | Stopped | DeviceRequest | NodeFailure


class Closed(Exception):
    """The other end has gone. The message is whatever it wrote as it went."""


def framed(message: object) -> tuple[bytes, ...]:
    """What to write. A large message is not copied to put its header on."""
    data = encode(message)
    header = _HEADER.pack(_MARKER, len(data))
    return (header + data,) if len(data) < _READ_BYTES else (header, data)


class Wire(Generic[T]):
    """One end of a socket, which receives messages of one type. A time-out leaves it usable."""

    def __init__(self, connection: socket.socket, incoming: Any) -> None:
        self.connection = connection
        self._decode: Callable[[memoryview], T] = msgspec.msgpack.Decoder(incoming).decode
        self._buffer = bytearray()
        self._body: memoryview | None = None
        self._lacking = _NOTHING
        self._put_off: deque[T] = deque()

    @property
    def has_input(self) -> bool:
        """Whether some of the next message has already been read from the socket."""
        return bool(self._buffer)

    def send(self, message: object) -> None:
        for part in framed(message):
            self.connection.sendall(part)

    def call_device(self, device: str, request: bytes) -> bytes:
        """At a satellite's end: have the host call a device, and wait for its reply."""
        self.send(DeviceRequest(device, request))
        # Later requests may be there first.
        later, self._put_off = self._put_off, deque()
        while not isinstance(reply := self.receive(), DeviceReply):
            later.append(reply)
        self._put_off = later
        return reply.data

    def receive(self) -> T:
        return self._put_off.popleft() if self._put_off else self._read()

    def _read(self) -> T:
        while self._body is None:
            buffer = self._buffer
            if len(buffer) >= _HEADER.size and buffer[0] == _MARKER:
                end = _HEADER.size + _HEADER.unpack_from(buffer)[1]
                if len(buffer) >= end:
                    self._buffer = buffer[end:]
                    return self._decode(memoryview(buffer)[_HEADER.size : end])
                if end > _LIMIT_BYTES:
                    raise Closed("a message that is too long")
                if end > _READ_BYTES:
                    self._begin_body(end)
                    continue
            self._buffer += self._recv(self.connection.recv, _READ_BYTES)
        while self._lacking:
            self._lacking = self._lacking[self._recv(self.connection.recv_into, self._lacking) :]
        body, self._body, self._lacking = self._body, None, _NOTHING
        return self._decode(body)

    def _begin_body(self, end: int) -> None:
        """A large message is read straight into its place, so that it is not copied as it grows."""
        head, self._buffer = self._buffer[_HEADER.size :], bytearray()
        self._body = np.empty(end - _HEADER.size, np.uint8).data
        self._body[: len(head)] = head
        self._lacking = self._body[len(head) :]

    def _recv(self, recv: Callable[[Any], R], wanted: int | memoryview) -> R:
        try:
            if received := recv(wanted):
                return received
        except ConnectionError:
            pass
        raise Closed(self._buffer.decode(errors="replace"))
