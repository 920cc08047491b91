"""A satellite's process: it serves one executive over one socket, and dies at its first fault."""

import errno
import faulthandler
import mmap
import os
import resource
import signal
import socket
import threading
import traceback

import msgspec

from flightsw.boot_loader import boot
from flightsw.errors import BrokenContract, StoreFull
from flightsw.executive.core import DeviceCall
from flightsw.executive.executive import Executive
from flightsw.executive.meter import Meter
from flightsw.host import limits
from flightsw.host.files import receive_files
from flightsw.host.wire import (
    Boot,
    Closed,
    NodeFailure,
    Reply,
    Request,
    Step,
    Stopped,
    Wire,
    Work,
    Worked,
)
from flightsw.mission import Mission
from flightsw.plan import GROUND

WATCHDOG_SIGNAL = signal.SIGUSR1
"""Makes a satellite write its traceback and die, even from inside C."""

_RESERVE_BYTES = 2 * limits.MIB
# A thread's whole stack counts against the limit, touched or not, and the usual one is 8 MiB.
_THREAD_STACK_BYTES = limits.MIB
_SIGNS_OF_NO_MEMORY = (
    os.strerror(errno.ENOMEM),
    "can't start new thread",
    "failed to map segment",
    "std::bad_alloc",
    # All that PyTorch's convolutions say when they cannot map a page for their code.
    "could not create a primitive",
)


class Responder:
    """Answers a host's requests to one node."""

    def __init__(self, mission: Mission, device: DeviceCall, page: memoryview | None = None) -> None:
        self._mission = mission
        self._device = device
        self._meter = Meter(page)
        self._boot: Boot | None = None
        self._executive: Executive | None = None

    def __call__(self, request: Request) -> Reply | None:
        if isinstance(request, Boot):
            self._boot = request
            return None
        if self._boot and isinstance(request, Step):
            # As part of its first step, so that an upload loads under that step's budgets and watchdog.
            first, self._boot = self._boot, None
            self._executive = boot(self._mission, first.provision, first.records, self._device, self._meter)
        if self._executive is None:
            return Stopped({})
        if isinstance(request, Step):
            return self._executive.step(request.now_ns, request.bursts, request.spacecraft)
        if isinstance(request, Work):
            self._executive.work()
            return Worked()
        return Stopped(dict(self._meter.spent_ns), self._executive.stop())

    def failure(self, error: BaseException) -> NodeFailure:
        culprit = self._meter.culprit(error)
        return msgspec.structs.replace(failure(error), plugin=culprit.plugin, hook=culprit.hook)


def failure(error: BaseException) -> NodeFailure:
    text = "".join(traceback.format_exception(error))
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY):
        return NodeFailure("memory", text)
    if isinstance(error, StoreFull):
        return NodeFailure("store", text)
    return NodeFailure("contract" if isinstance(error, BrokenContract) else "exception", text)


def serve(mission: Mission, connection: socket.socket, page: memoryview) -> None:
    wire = Wire[Request](connection, Request)

    faulthandler.enable(connection.fileno(), all_threads=False)
    faulthandler.register(WATCHDOG_SIGNAL, connection.fileno(), all_threads=False, chain=True)
    # Address space that is given back to report a fault when no other is left.
    reserve = mmap.mmap(-1, _RESERVE_BYTES)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.stack_size(_THREAD_STACK_BYTES)
    respond = Responder(mission, wire.call_device, page)
    try:
        name = _boot(respond, wire)
        limit = limits.MemoryLimit(mission.settings_of(name).budgets.memory_mib * limits.MIB)
        # The ground is watched like a satellite, but has all the memory that it likes.
        hold = limit.hold if name != GROUND else lambda: None
        hold()
        while True:
            reply = respond(wire.receive())
            hold()
            wire.send(reply)
            # It may hold a model.
            del reply
    except Closed:
        pass
    except BaseException as error:
        reserve.close()
        wire.send(respond.failure(error))


def _boot(respond: Responder, wire: Wire[Request]) -> str:
    """Returns the node's name."""
    files, first = receive_files(wire.connection), wire.receive()
    assert isinstance(first, Boot)
    first.provision = msgspec.structs.replace(first.provision, files=files)
    respond(first)
    return first.provision.name
