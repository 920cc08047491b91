"""What every place where a node can run has in common, and the simplest of them: this process."""

from collections import defaultdict, deque
from typing import Protocol

import msgspec

from flightsw.executive.core import DeviceCall
from flightsw.executive.flash import LocalFlash
from flightsw.executive.values import encode
from flightsw.host.responder import Responder, failure
from flightsw.host.wire import Boot, NodeFailure, Reply, Request, Stop, Stopped, Work
from flightsw.mission import Mission

SMALL_STEP_BYTES = 4096
MOST_QUEUED_STEPS = 16
"""A host's socket takes so many steps with bursts of that size, though nobody reads it."""

_decode = msgspec.msgpack.Decoder(Reply).decode


class Host(Protocol):
    """One life of one node, from boot to reset."""

    def send(self, request: Request) -> None:
        """Begin a request. Other hosts may be given theirs before this one's reply is read.

        `Work` has no reply to be read, and a host may ignore it.
        """

    def receive(self, cpu_budget_s: float) -> Reply:
        """The reply, once any device calls have been served; `NodeFailure` if the node has died."""

    def kill(self) -> int:
        """End it, and return its peak resident bytes, or 0 if they cannot be told."""


class Launcher(Protocol):
    idle_bytes: int
    """The resident memory of a satellite that has done nothing, or 0 if it cannot be told."""

    def launch(self, boot: Boot, device: DeviceCall) -> Host: ...

    def close(self) -> None: ...


class WorkerLost(Exception):
    """A node has taken others down with it, which ends the mission. Any `receive` may raise it."""

    def __init__(self, node: int, failed: NodeFailure) -> None:
        self.node, self.failed = node, failed


def decode_reply(encoded: bytes | msgspec.Raw) -> Reply:
    try:
        reply: Reply = _decode(encoded)
    except msgspec.DecodeError as error:
        return failure(error)
    return reply


class _DeviceFailure(BaseException):
    """Carries a device's error past the node that called it, since it is not that node's fault."""


class InlineHost:
    def __init__(self, mission: Mission, boot: Boot, device: DeviceCall, flash: LocalFlash) -> None:
        def call(name: str, request: bytes) -> bytes:
            try:
                return device(name, request)
            except Exception as error:
                raise _DeviceFailure(error) from None

        self._respond = Responder(mission, boot, call, flash)
        self._requests: deque[Request] = deque()
        self._is_stopped = False

    def send(self, request: Request) -> None:
        if not isinstance(request, Work):
            self._requests.append(request)

    def receive(self, cpu_budget_s: float) -> Reply:
        try:
            while (reply := self._respond(self._requests.popleft())) is None:
                pass
            self._is_stopped = isinstance(reply, Stopped)
            # Through the wire's encoding, so that what works inline also works in a process.
            return decode_reply(encode(reply))
        except _DeviceFailure as carried:
            raise carried.args[0] from None
        except (Exception, SystemExit) as error:
            return self._respond.failure(error)

    def kill(self) -> int:
        if not self._is_stopped:
            self._requests.clear()
            self.send(Stop())
            self.receive(0)
        return 0


class InlineLauncher:
    idle_bytes = 0

    def __init__(self, mission: Mission) -> None:
        self._mission = mission
        self._flashes: defaultdict[str, LocalFlash] = defaultdict(LocalFlash)

    def launch(self, boot: Boot, device: DeviceCall) -> Host:
        return InlineHost(self._mission, boot, device, self._flashes[boot.provision.name])

    def close(self) -> None:
        pass
