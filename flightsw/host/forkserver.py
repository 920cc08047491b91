"""The one clean parent of all satellites: `python -m flightsw.host.forkserver DESCRIPTOR [PLUGIN...]`.

It loads the libraries, the plugins and the manifest once, and holds nobody's data or secrets. Each socket
that it is handed becomes a forked satellite or worker, which shares those pages. When its own socket closes,
for whatever reason, it kills them all and anything that they started.
"""

import gc
import mmap
import os
import signal
import socket
import sys
from collections.abc import Callable, MutableSequence
from contextlib import suppress
from enum import IntEnum
from functools import partial
from struct import Struct
from typing import cast

import msgspec
import numpy as np

from flightsw.executive.meter import WHEREABOUTS_BYTES
from flightsw.host import limits
from flightsw.host.needs import Needs, measure_needs
from flightsw.host.responder import failure
from flightsw.host.satellite import serve
from flightsw.host.wire import Closed, NodeFailure, Wire
from flightsw.host.worker import Worker
from flightsw.mission import Manifest, Mission
from flightsw.plugin_source import PluginSource
from flightsw.registry import Registry

ORDER = Struct(">BQ")
"""An `ServerOrder` and its number. Those that fork come with a socket."""


class ServerOrder(IntEnum):
    SATELLITE = 0
    """Fork the node with this index."""
    WORKER = 1
    """Fork a worker that may take this many bytes."""
    REAP = 2
    """Kill and reap the process with this id."""


class Preload(msgspec.Struct, array_like=True):
    """The first message."""

    manifest: Manifest
    most_provision_bytes: int


class Child(msgspec.Struct, tag=True, array_like=True):
    pid: int
    peak_bytes: int = 0
    whereabouts: bytes = b""
    """Where it was when it ended, as its meter left it."""
    node: int = 0
    """The node that it was flying then."""
    was_killed: bool = False


Answer = Needs | Child | NodeFailure


def main(control: socket.socket, installed: list[str]) -> None:
    # While the manifest is made. One that fails here fails again when that is loaded, and is reported then.
    for origin in installed:
        with suppress(Exception, SystemExit):
            PluginSource(origin).load()
    wire = Wire[Preload](control, Preload)
    # Each with a cell that holds the node that it runs.
    children: dict[int, MutableSequence[int]] = {}
    try:
        mission, most_provision_bytes = _load(wire.receive())
        # Memory that stays shared with each child, and so outlives it.
        shared = memoryview(mmap.mmap(-1, WHEREABOUTS_BYTES * len(mission.plan.names)))
        pages = [shared[at : at + WHEREABOUTS_BYTES] for at in range(0, len(shared), WHEREABOUTS_BYTES)]
        wire.send(measure_needs(mission, most_provision_bytes))
        while True:
            data, descriptors, _, _ = socket.recv_fds(control, ORDER.size, 1)
            if not data:
                break
            order, number = ORDER.unpack(data)
            if order == ServerOrder.REAP:
                wire.send(_reap(number, children.pop(number), pages))
                continue
            if order == ServerOrder.SATELLITE:
                running: MutableSequence[int] = [number]
                main_of_child = partial(serve, mission, mission.plan.names[number], pages[number])
            else:
                running = cast(MutableSequence[int], memoryview(mmap.mmap(-1, 8)).cast("q"))
                main_of_child = partial(_serve_many, mission, pages, running, number)
            children[pid := _fork(control, descriptors[0], main_of_child)] = running
            wire.send(Child(pid))
    except (Closed, ConnectionError):
        pass
    except Exception as error:
        wire.send(failure(error))
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)
        os.killpg(os.getpid(), signal.SIGKILL)


def _load(preload: Preload) -> tuple[Mission, int]:
    """The message is let go here, since it holds a second copy of the initial model."""
    mission = Mission(preload.manifest, Registry(preload.manifest.sources))
    # BLAS maps a large buffer at its first big product, which a satellite's limit would then refuse.
    np.ones((128, 128)) @ np.ones((128, 128))
    # Frozen objects are never touched by the collector, so their pages stay shared.
    gc.collect()
    gc.freeze()
    return mission, preload.most_provision_bytes


def _fork(control: socket.socket, descriptor: int, main_of_child: Callable[[socket.socket], None]) -> int:
    if pid := os.fork():
        os.close(descriptor)
        return pid
    try:
        control.close()
        # Such a process does not take the core from the event loop just because it has been given a request.
        if hasattr(os, "SCHED_BATCH"):
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        with suppress(ConnectionError):
            main_of_child(socket.socket(fileno=descriptor))
    finally:
        os._exit(0)


def _serve_many(
    mission: Mission,
    pages: list[memoryview],
    running: MutableSequence[int],
    room_bytes: int,
    connection: socket.socket,
) -> None:
    limits.spend_memory_for_speed()
    Worker(mission, connection, pages, running, room_bytes).serve()


def _reap(pid: int, running: MutableSequence[int], pages: list[memoryview]) -> Child:
    os.kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    was_killed = os.waitstatus_to_exitcode(status) == -signal.SIGKILL
    return Child(pid, limits.peak_bytes(usage), bytes(pages[running[0]]), running[0], was_killed)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
