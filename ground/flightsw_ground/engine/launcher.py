"""Our end of the fork server, which makes the processes that satellites and workers run in.

The server is started with `subprocess`, since `multiprocessing` fails in daemonic workers and unguarded
scripts. It has a session of its own, so Ctrl-C reaches only us; however we end, its socket closes and it
kills all that it has made.
"""

import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import IO

from flightsw import GROUND, InputError
from flightsw.executive.core import DeviceCall
from flightsw.host.forkserver import ORDER, Answer, Child, Preload, ServerOrder
from flightsw.host.needs import Needs
from flightsw.host.wire import Boot, Closed, Wire
from flightsw.mission import Manifest
from flightsw.plugin_source import PluginSource
from flightsw_ground.engine.allowances import CpuAllowance, budgets_by_node, check_machine, check_memory
from flightsw_ground.engine.hosts import Host
from flightsw_ground.engine.machine import allow_open_files, usable_cores
from flightsw_ground.engine.process_host import Admission, ProcessHost

_STEPS_PER_CORE = 4
# Room for a chunk of a blob, so that its writer need not wait for its reader.
_SOCKET_BYTES = 2 << 20
_CREDENTIAL = re.compile("TOKEN|SECRET|PASSW|CREDENTIAL|KEY|IBM|QISKIT", re.IGNORECASE)


class ServerProcess:
    """It can be started before there is a mission, and loads its libraries while that is prepared."""

    def __init__(self, sources: Iterable[PluginSource] = ()) -> None:
        installed = [each.origin for each in sources if each.text is None]
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "flightsw.host.forkserver", str(theirs.fileno()), *installed],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=_environment(),
                start_new_session=True,
            )
        self._printers = [
            threading.Thread(target=_pass_on, args=pair, daemon=True)
            for pair in ((self._process.stdout, 1), (self._process.stderr, 2))
        ]
        for printer in self._printers:
            printer.start()
        self.wire = Wire[Answer](ours, Answer)
        self.has_children = False

    def close(self) -> None:
        if self._process.returncode is not None:
            return
        if self.has_children:
            # It closes its end as it goes, which tells of that sooner than `wait` with a time-out would.
            with suppress(OSError):
                self.wire.connection.shutdown(socket.SHUT_WR)
                self.wire.connection.settimeout(10)
                while self.wire.connection.recv(1 << 16):
                    pass
        self.wire.connection.close()
        # In case the server is stuck, or was killed before its satellites.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, 9)
        self._process.wait()
        for printer in self._printers:
            printer.join(1)


class ForkServer:
    def __init__(
        self,
        manifest: Manifest,
        sizes: Mapping[str, int],
        process: ServerProcess | None = None,
        pooled: Collection[str] = (),
    ) -> None:
        """Refuses a memory budget that is too small for a satellite, and a machine too small for them all.

        `sizes` are `provision_sizes`. The satellites in `pooled` will have no process of their own.
        """
        self._budgets = budgets_by_node(manifest)
        self._index = {name: index for index, name in enumerate((GROUND, *manifest.satellites))}
        self._admission = Admission(_STEPS_PER_CORE * usable_cores())
        self._process = process or ServerProcess()
        self._wire = self._process.wire
        apart = [size for name, size in sizes.items() if name not in pooled]
        try:
            with suppress(ConnectionError):
                self._wire.send(Preload(manifest, max(sizes.values(), default=0)))
            needs = self._wire.receive()
            if not isinstance(needs, Needs):
                raise InputError(f"The plugins do not load on board:\n{getattr(needs, 'traceback', needs)}")
            check_memory(manifest, needs, sizes)
            check_machine(needs, apart)
            allow_open_files(len(apart))
        except BaseException:
            self.close()
            raise
        self.idle_bytes = needs.idle_bytes
        self.allowance = CpuAllowance(needs, len(manifest.satellites))

    def launch(self, boot: Boot, device: DeviceCall) -> Host:
        name = boot.provision.name
        pid, connection = self._fork(ServerOrder.SATELLITE, self._index[name])
        host = ProcessHost(
            pid, connection, device, self._budgets[name], self.allowance, self._admission, self.reap
        )
        host.boot(boot)
        return host

    def launch_worker(self, room_bytes: int) -> tuple[int, socket.socket]:
        """Returns its process id, and our end of its socket."""
        return self._fork(ServerOrder.WORKER, room_bytes)

    def reap(self, pid: int) -> Child:
        with suppress(OSError):
            return self._order(ServerOrder.REAP, pid, [])
        return Child(pid)

    def close(self) -> None:
        self._process.close()

    def _fork(self, order: ServerOrder, number: int) -> tuple[int, socket.socket]:
        self._process.has_children = True
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        with theirs:
            return self._order(order, number, [theirs.fileno()]).pid, ours

    def _order(self, order: ServerOrder, number: int, descriptors: list[int]) -> Child:
        socket.send_fds(self._wire.connection, [ORDER.pack(order, number)], descriptors)
        try:
            answer = self._wire.receive()
        except Closed as closed:
            raise OSError("The process that starts satellites has been killed.") from closed
        if not isinstance(answer, Child):
            raise OSError(f"A satellite's process could not be started: {answer}")
        return answer


def _pass_on(printed: IO[bytes], descriptor: int) -> None:
    """What plugins print comes through us, so that a reader who leaves is no fault on board."""
    with printed:
        while data := os.read(printed.fileno(), 1 << 16):
            with suppress(OSError):
                while data:
                    data = data[os.write(descriptor, data) :]


def _environment() -> dict[str, str]:
    """Ours without credentials, with our import path, and with one thread for the maths."""
    kept = {name: value for name, value in os.environ.items() if not _CREDENTIAL.search(name)}
    threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    path = os.pathsep.join(entry or os.curdir for entry in sys.path)
    python = {"PYTHONPATH": path, "PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
    # Otherwise each thread maps 64 MiB for a heap of its own, which counts against a limit.
    return kept | threads | python | {"MALLOC_ARENA_MAX": "1"}
