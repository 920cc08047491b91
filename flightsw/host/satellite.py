"""A satellite's process: it serves one executive over one socket, and dies at its first fault."""

import faulthandler
import mmap
import resource
import signal
import socket
import threading

import msgspec

from flightsw.executive.flash import LocalFlash
from flightsw.host import limits
from flightsw.host.files import receive_files
from flightsw.host.responder import Responder, failure
from flightsw.host.wire import Boot, Closed, Request, Stopped, Wire
from flightsw.mission import Mission
from flightsw.plan import GROUND

WATCHDOG_SIGNAL = signal.SIGUSR1
"""Makes a satellite write its traceback and die, even from inside C."""

_RESERVE_BYTES = 2 * limits.MIB
# A thread's whole stack counts against the limit, touched or not, and the usual one is 8 MiB.
_THREAD_STACK_BYTES = limits.MIB


def prepare_for_faults(connection: socket.socket) -> mmap.mmap:
    """Returns address space to give back, so as to report a fault when no other is left."""
    faulthandler.enable(connection.fileno(), all_threads=False)
    faulthandler.register(WATCHDOG_SIGNAL, connection.fileno(), all_threads=False, chain=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.stack_size(_THREAD_STACK_BYTES)
    return mmap.mmap(-1, _RESERVE_BYTES)


def serve(mission: Mission, name: str, page: memoryview, connection: socket.socket) -> None:
    wire, reserve, describe = Wire[Request](connection, Request), prepare_for_faults(connection), failure
    try:
        # The ground is never reset.
        flash = LocalFlash() if name == GROUND else None
        respond = Responder(mission, _receive_boot(wire), wire.call_device, flash, page)
        describe = respond.failure
        limit = limits.MemoryLimit(mission.settings_of(name).budgets.memory_mib * limits.MIB)
        # The ground is watched like a satellite, but has all the memory that it likes.
        hold = limit.hold if name != GROUND else lambda: None
        if name == GROUND:
            limits.spend_memory_for_speed()
        hold()
        while True:
            if (reply := respond(wire.receive())) is None:
                continue
            hold()
            wire.send(reply)
            if isinstance(reply, Stopped):
                return
            # It may hold a model.
            del reply
    except Closed:
        pass
    except BaseException as error:
        reserve.close()
        # Formatting a traceback takes memory, which is no part of the mission.
        peak_bytes = limits.own_peak_bytes()
        wire.send(msgspec.structs.replace(describe(error), peak_bytes=peak_bytes))


def _receive_boot(wire: Wire[Request]) -> Boot:
    files, first = receive_files(wire.connection), wire.receive()
    assert isinstance(first, Boot)
    first.provision = msgspec.structs.replace(first.provision, files=files)
    return first
