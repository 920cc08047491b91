"""Live mode: the clock waits for the wall clock, and serves two TCP ports meanwhile.

Both carry bare Space Packets, one after another, as Yamcs's TCP links expect. Those links have no way to
present a token, so the ports are on loopback only, and admit only the user who started the mission. No socket
ever blocks: a reader that falls too far behind is cut off. The command port takes uploads too.
"""

import selectors
import socket
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from time import monotonic

import msgspec

from flightsw import SECOND_NS, InputError, to_ns
from flightsw.link.packets import PACKET_OVERHEAD_BYTES
from flightsw_ground.operations.listening import LOOPBACK, announce, is_own_user, listen
from flightsw_ground.operations.telemetry.uploading import (
    LENGTH_BYTES,
    OPENING,
    REQUEST_LIMIT_BYTES,
    UploadAnswer,
    UploadRequest,
)
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_plugins.telemetry.pus import packet_bytes
from flightsw_plugins.telemetry.settings import TelemetrySettings

_LONGEST_COMMAND_BYTES = 256
_BACKLOG_PACKETS = 10_000
_UNREAD_BYTES = 1 << 22
_MOST_CLIENTS = 32
_LONGEST_REFUSAL = 4000
_POLL_S = 0.2


@dataclass(slots=True)
class _Client:
    commands: bool
    buffer: bytearray = field(default_factory=bytearray)
    """Part of a command; or the telemetry that it has not read."""
    has_commanded: bool = False


class LivePorts:
    def __init__(self, settings: TelemetrySettings, speed: float) -> None:
        self.commands: list[bytes] = []
        """What has been sent, and the ground node has not yet taken."""
        self.accept_upload: Callable[[PluginUpload, bytes], tuple[int, list[str]]] | None = None
        """Set while the mission flies. It gives the version and some notes, or raises `InputError`."""
        self._inputs = 0
        self._speed = speed
        self._started_s: float | None = None
        self._clients: dict[socket.socket, _Client] = {}
        self._backlog: deque[bytes] = deque(maxlen=_BACKLOG_PACKETS)
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            servers = [
                stack.enter_context(listen(LOOPBACK, getattr(settings, key), f"telemetry.{key}"))
                for key in ("port", "command_port")
            ]
            self._stack = stack.pop_all()
        for commands, server in enumerate(servers):
            server.setblocking(False)
            self._selector.register(server, selectors.EVENT_READ, (server, bool(commands)))
        self.numbers = [server.getsockname()[1] for server in servers]
        announce(
            f"Live at {speed:g} times real time. Telemetry is on {LOOPBACK}:{self.numbers[0]}, and commands "
            f"go to {LOOPBACK}:{self.numbers[1]}."
        )

    def pace(self, until_ns: int) -> int | None:
        """A mission that has fallen behind the wall clock runs flat out until it has caught up."""
        if self._started_s is None:
            self._started_s = monotonic()
        inputs, due_s = self._inputs, self._started_s + until_ns / SECOND_NS / self._speed
        while True:
            self._serve(min(max(due_s - monotonic(), 0), _POLL_S))
            if self._inputs > inputs:
                return min(to_ns((monotonic() - self._started_s) * self._speed), until_ns)
            if monotonic() >= due_s:
                return None

    def publish(self, packet: bytes) -> None:
        """While nobody is reading, the latest packets are kept for the first who does."""
        self._backlog.append(packet)

    def close(self) -> None:
        self.accept_upload = None
        self._serve(0)
        for connection in list(self._clients):
            self._drop(connection)
        self._stack.close()

    def _serve(self, timeout_s: float) -> None:
        self._write()
        for key, _ in self._selector.select(timeout_s):
            connection, commands = key.data
            if connection in self._clients:
                self._read(connection)
            else:
                self._admit(connection, commands)

    def _admit(self, server: socket.socket, commands: bool) -> None:
        with suppress(OSError), ExitStack() as stack:
            connection = stack.enter_context(server.accept()[0])
            if len(self._clients) >= _MOST_CLIENTS:
                announce(f"A live port refused a connection, since {_MOST_CLIENTS} are open.")
            elif not is_own_user(connection):
                announce("A live port refused a connection that was another user's, or had closed already.")
            else:
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._selector.register(connection, selectors.EVENT_READ, (connection, commands))
                self._clients[connection] = _Client(commands)
                stack.pop_all()
        self._write()

    def _read(self, connection: socket.socket) -> None:
        client, data = self._clients[connection], b""
        with suppress(OSError):
            data = connection.recv(1 << 16)
        if not data or not client.commands:
            self._drop(connection)
            return
        buffer = client.buffer
        buffer += data
        if not client.has_commanded and OPENING.startswith(buffer[: len(OPENING)]):
            self._read_upload(connection, buffer)
            return
        client.has_commanded = True
        while len(buffer) >= PACKET_OVERHEAD_BYTES:
            size = packet_bytes(buffer)
            if size > _LONGEST_COMMAND_BYTES:
                announce("A connection to the command port was closed, since it sent something else.")
                self._drop(connection)
            if size > min(len(buffer), _LONGEST_COMMAND_BYTES):
                return
            self.commands.append(bytes(buffer[:size]))
            self._inputs += 1
            del buffer[:size]

    def _read_upload(self, connection: socket.socket, buffer: bytearray) -> None:
        start = len(OPENING) + LENGTH_BYTES
        size = int.from_bytes(buffer[len(OPENING) : start])
        if size <= REQUEST_LIMIT_BYTES and len(buffer) < start + size:
            return
        try:
            if self.accept_upload is None:
                raise InputError("The mission has ended.")
            request = msgspec.msgpack.decode(buffer[start : start + size], type=UploadRequest)
            answer = UploadAnswer(*self.accept_upload(request.upload(), request.content))
            self._inputs += 1
        except (InputError, msgspec.DecodeError) as error:
            answer = UploadAnswer(notes=[str(error)[:_LONGEST_REFUSAL]])
        with suppress(OSError):
            connection.send(msgspec.msgpack.encode(answer))
        self._drop(connection)

    def _write(self) -> None:
        readers = [(each, client.buffer) for each, client in self._clients.items() if not client.commands]
        if not readers:
            return
        fresh = b"".join(self._backlog)
        self._backlog.clear()
        for connection, unread in readers:
            unread += fresh
            # A broken connection also shows as readable, and is dropped then.
            with suppress(OSError):
                del unread[: connection.send(unread) if unread else 0]
            if len(unread) > _UNREAD_BYTES:
                self._drop(connection)

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._clients[connection]
        connection.close()
