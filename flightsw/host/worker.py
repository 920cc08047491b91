"""A worker: one process that flies many satellites, and takes their requests in batches.

It answers the earliest step first, and runs jobs when it has no step. Each satellite, from boot to reset, is
known by a number that the mission gives it. An exception is that satellite's fault, and the others go on.

A step that was begun early and calls a device has to wait for its turn, which may come after other steps of
this worker. So its thread is parked, and a new one carries on. Only one thread ever runs.
"""

import heapq
import os
import select
import signal
import socket
import threading
from collections import defaultdict, deque
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic

import msgspec

from flightsw.executive.flash import STORE_DEVICE, LocalFlash
from flightsw.executive.meter import read_greediest
from flightsw.executive.values import encode
from flightsw.host import limits
from flightsw.host.responder import Responder, failure
from flightsw.host.satellite import WATCHDOG_SIGNAL, prepare_for_faults
from flightsw.host.wire import (
    Boot,
    Closed,
    DeviceReply,
    DeviceRequest,
    NodeFailure,
    Request,
    Step,
    Stop,
    Tagged,
    Wire,
    Work,
)
from flightsw.mission import Mission

_REPLY_WITHIN_S = 0.001


class Requests(Tagged):
    items: list[tuple[int, Request]]
    awaited: int | None = None
    """The satellite whose reply the mission is waiting for, which must not wait for a batch to fill."""


class Replies(Tagged):
    items: list[tuple[int, msgspec.Raw]]
    """Each is encoded alone, so that one which cannot be is the fault of its own satellite."""


class OutOfMemory(Tagged):
    """A worker's last message. It names the satellite that had taken most, and the hook that took it."""

    node: int
    taken_bytes: int
    failure: NodeFailure


@dataclass(slots=True, eq=False)
class _PooledSatellite:
    node: int
    respond: Responder
    taken_bytes: int = 0
    """How far it has raised the worker's peak of memory."""
    has_failed: bool = False
    is_busy: bool = False
    next_request: Step | Stop | None = None
    """One that came while its job was waiting for a device."""
    has_its_turn: bool = False
    device_reply: bytes | None = None
    parked: threading.Event | None = None


class Worker:
    def __init__(
        self,
        mission: Mission,
        connection: socket.socket,
        pages: Sequence[memoryview],
        running: MutableSequence[int],
        room_bytes: int,
    ) -> None:
        """`pages` are the meters', by node. `running` holds the node that runs. Both outlive a crash."""
        self._mission, self._pages, self._running = mission, pages, running
        self._wire = Wire[Requests](connection, Requests)
        self._input = select.poll()
        self._input.register(connection, select.POLLIN)
        self._reserve = prepare_for_faults(connection)
        self._memory = limits.SharedMemoryLimit(room_bytes)
        self._satellites: dict[int, _PooledSatellite] = {}
        self._flashes: defaultdict[int, LocalFlash] = defaultdict(LocalFlash)
        self._steps: list[tuple[int, int, Step | Stop]] = []
        self._jobs: dict[int, None] = {}
        self._answered: deque[threading.Event] = deque()
        self._replies: list[tuple[int, msgspec.Raw]] = []
        self._replied_s = 0.0
        self._awaited: int | None = None

    def serve(self) -> None:
        self._carry_on()
        _park(threading.Event())

    def _carry_on(self) -> None:
        """Until a parked thread can go on, and does so in this one's place."""
        try:
            while not self._answered:
                if self._steps:
                    self._answer(*heapq.heappop(self._steps)[1:])
                else:
                    self._reply()
                    if self._jobs:
                        del self._jobs[number := next(iter(self._jobs))]
                        self._answer(number, Work())
                    elif not self._answered:
                        self._read()
                while self._wire.has_input or self._input.poll(0):
                    self._read()
            self._answered.popleft().set()
        except (Closed, ConnectionError):
            os._exit(0)
        except BaseException as error:
            self._reserve.close()
            self._give_up(failure(error))

    def _read(self) -> None:
        batch = self._wire.receive()
        if batch.awaited is not None:
            self._awaited = batch.awaited
        for number, request in batch.items:
            if isinstance(request, Step | Stop):
                self._jobs.pop(number, None)
                self._queue(number, request)
            elif isinstance(request, Work):
                self._jobs[number] = None
            elif isinstance(request, Boot):
                node = self._mission.plan.index[request.provision.name]
                device, flash = partial(self._call_device, number), self._flashes[node]
                respond = Responder(self._mission, request, device, flash, self._pages[node])
                self._satellites[number] = _PooledSatellite(node, respond)
            else:
                self._take_device_reply(self._satellites[number], request)

    def _queue(self, number: int, request: Step | Stop) -> None:
        satellite = self._satellites[number]
        if satellite.is_busy:
            satellite.next_request = request
        else:
            heapq.heappush(
                self._steps, (request.now_ns if isinstance(request, Step) else -1, number, request)
            )

    def _take_device_reply(self, satellite: _PooledSatellite, reply: DeviceReply) -> None:
        satellite.device_reply = reply.data
        if satellite.parked:
            self._answered.append(satellite.parked)

    def _answer(self, number: int, request: Request) -> None:
        satellite = self._satellites[number]
        if satellite.has_failed and not isinstance(request, Stop):
            return
        self._running[0], satellite.is_busy, satellite.has_its_turn = satellite.node, True, False
        try:
            reply = encode(satellite.respond(request))
        except BaseException as error:
            reply = encode(self._blame(satellite, error))
        satellite.is_busy = False
        satellite.taken_bytes += self._memory.growth_bytes()
        if isinstance(request, Stop):
            del self._satellites[number]
        elif waiting := satellite.next_request:
            satellite.next_request = None
            self._queue(number, waiting)
        self._replies.append((number, msgspec.Raw(reply)))
        if number == self._awaited or monotonic() - self._replied_s > _REPLY_WITHIN_S:
            self._reply()

    def _reply(self) -> None:
        if self._replies:
            replies, self._replies = self._replies, []
            self._wire.send(Replies(replies))
            self._replied_s = monotonic()

    def _call_device(self, number: int, device: str, request: bytes) -> bytes:
        satellite = self._satellites[number]
        self._replies.append((number, msgspec.Raw(encode(DeviceRequest(device, request)))))
        self._reply()
        # The store is the satellite's own, so it is served out of turn.
        is_prompt = device == STORE_DEVICE or satellite.has_its_turn
        while satellite.device_reply is None:
            if not is_prompt and (self._steps or self._jobs or self._answered):
                self._stand_aside(satellite)
            else:
                self._read()
        satellite.has_its_turn |= device != STORE_DEVICE
        data, satellite.device_reply = satellite.device_reply, None
        return data

    def _stand_aside(self, satellite: _PooledSatellite) -> None:
        satellite.taken_bytes += self._memory.growth_bytes()
        satellite.parked = parked = threading.Event()
        try:
            threading.Thread(target=self._carry_on, daemon=True).start()
        except RuntimeError as error:
            self._give_up(failure(error))  # Not this satellite's fault, which it would be if it were raised.
        _park(parked)
        self._running[0], satellite.parked = satellite.node, None

    def _blame(self, satellite: _PooledSatellite, error: BaseException) -> NodeFailure:
        """Lack of memory is a satellite's own fault only if it was refused more than its whole budget."""
        satellite.has_failed = True
        budgets = self._mission.settings_of(self._mission.plan.names[satellite.node]).budgets
        self._reserve.close()
        failed = satellite.respond.failure(error)
        if failed.cause == "memory" and self._memory.spare_bytes() < budgets.memory_mib * limits.MIB:
            satellite.taken_bytes += self._memory.growth_bytes()
            self._give_up(failed)
        self._reserve = prepare_for_faults(self._wire.connection)
        return failed

    def _give_up(self, failed: NodeFailure) -> None:
        try:
            if failed.cause == "memory":
                greediest = max(self._satellites.values(), key=self._memory_bytes)
                plugin, hook = read_greediest(bytes(self._pages[greediest.node]))
                named = msgspec.structs.replace(failed, plugin=plugin, hook=hook)
                self._wire.send(OutOfMemory(greediest.node, self._memory_bytes(greediest), named))
            else:
                self._wire.connection.sendall(failed.traceback.encode())
        finally:
            os._exit(0)

    def _memory_bytes(self, satellite: _PooledSatellite) -> int:
        """What it has taken, but for its store."""
        return max(satellite.taken_bytes - self._flashes[satellite.node].size_bytes, 0)


def _park(until: threading.Event) -> None:
    """Meanwhile the watchdog's signal goes to the thread that runs, and brings that one's traceback."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [WATCHDOG_SIGNAL])
    until.wait()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [WATCHDOG_SIGNAL])
