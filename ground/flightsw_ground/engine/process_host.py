"""A node in a process of its own, under its budgets."""

import socket
import struct
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Literal

import msgspec

from flightsw import NEVER_NS
from flightsw.executive.core import DeviceCall
from flightsw.executive.executive import Outputs
from flightsw.executive.meter import read_greediest, read_whereabouts
from flightsw.host import limits
from flightsw.host.files import send_files
from flightsw.host.forkserver import Child
from flightsw.host.wire import (
    Boot,
    Closed,
    DeviceReply,
    DeviceRequest,
    NodeFailure,
    Reply,
    Request,
    Step,
    Wire,
    Work,
    Worked,
)
from flightsw.settings import Budgets
from flightsw_ground.engine.allowances import CpuAllowance
from flightsw_ground.engine.hosts import SMALL_STEP_BYTES
from flightsw_ground.engine.watchdog import POLL_S, Watch, last_words

_NEAR_LIMIT_MIB = 6
_NEAR_LIMIT_SHARE = 1 / 16
_FULL_SHARE = 7 / 8


class Admission:
    """Starts only the requests that are wanted soonest. More would add peaks of memory, and no speed."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._asked: list[tuple[int, int, ProcessHost]] = []
        """Sorted by time, and then by the order of asking."""
        self._ranks: dict[ProcessHost, tuple[int, int]] = {}
        self._numbers = count()

    def ask(self, host: "ProcessHost", time_ns: int) -> None:
        rank = self._ranks[host] = time_ns, next(self._numbers)
        self._asked.insert(place := bisect_left(self._asked, rank), (*rank, host))
        if place < self._places:
            host.start()

    def leave(self, host: "ProcessHost") -> None:
        if rank := self._ranks.pop(host, None):
            del self._asked[bisect_left(self._asked, rank)]
            if len(self._asked) >= self._places:
                self._asked[self._places - 1][2].start()


class ProcessHost:
    def __init__(
        self,
        pid: int,
        connection: socket.socket,
        device: DeviceCall,
        budgets: Budgets,
        allowance: CpuAllowance,
        admission: Admission,
        reap: Callable[[int], Child],
    ) -> None:
        # The kernel's own time-out, which unlike `settimeout` costs no extra call on each read.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, int(POLL_S * 1e6)))
        self._pid = pid
        self._wire = Wire[Reply](connection, Reply)
        self._device = device
        self._budgets = budgets
        self._allowance = allowance
        self._admission = admission
        self._reap = reap
        self._job_flops: float | None = None
        self._unsent: Request | None = None
        self._is_asked = self._is_working = False
        self._peak_at_fault_bytes = 0

    def boot(self, boot: Boot) -> None:
        with suppress(ConnectionError):
            send_files(self._wire.connection, boot.provision.files)
        self._write(
            msgspec.structs.replace(boot, provision=msgspec.structs.replace(boot.provision, files={}))
        )

    def send(self, request: Request) -> None:
        if isinstance(request, Step) and request.is_queued:
            self.start()
            self._write(request)
        elif not isinstance(request, Work):
            self._unsent, self._is_asked = request, True
            self._admission.ask(self, request.now_ns if isinstance(request, Step) else NEVER_NS)
        elif self._is_asked:
            self.start()  # That step runs the jobs first.
        else:
            self._is_working = True
            self._write(request)

    def start(self) -> None:
        """Write the request that waits, unless it could block behind a job, with nobody watching that job."""
        request = self._unsent
        if request is not None and not (self._is_working and _size_bytes(request) > SMALL_STEP_BYTES):
            self._unsent = None
            self._write(request)

    def receive(self, cpu_budget_s: float) -> Reply:
        self.start()
        while isinstance(reply := self._await_reply(cpu_budget_s), Worked):
            self._is_working = False
            self.start()
        self._is_asked = False
        self._admission.leave(self)
        if isinstance(reply, Outputs):
            self._job_flops = None if reply.job_due_ns == NEVER_NS else reply.job_flops
        elif isinstance(reply, NodeFailure):
            self._peak_at_fault_bytes = reply.peak_bytes
            if reply.cause == "memory" and self._filled_its_budget():
                # A leak is seldom in the code that asks for the last bytes.
                plugin, hook = read_greediest(self._remains.whereabouts)
                return msgspec.structs.replace(reply, plugin=plugin, hook=hook)
        return reply

    def kill(self) -> int:
        peak_bytes, self._unsent = self._remains.peak_bytes, None
        self._wire.connection.close()
        self._admission.leave(self)
        return self._peak_at_fault_bytes or peak_bytes

    def _write(self, request: Request) -> None:
        # If it has died, its last words are still there to be read.
        with suppress(ConnectionError):
            self._wire.send(request)

    def _filled_its_budget(self) -> bool:
        """Otherwise it failed on one large request, and whoever made that is to blame."""
        return self._remains.peak_bytes >= _FULL_SHARE * self._budgets.memory_mib * limits.MIB

    def _await_reply(self, cpu_budget_s: float) -> Reply:
        watch = None
        while True:
            try:
                reply = self._wire.receive()
            except Closed as closed:
                return self._died("crash", str(closed))
            except msgspec.DecodeError as error:
                return self._died("crash", f"Its reply was malformed: {error}")
            except BlockingIOError:
                watch = watch or Watch(self._pid)
                if cause := watch.overrun(*self._time_allowed_s(cpu_budget_s)):
                    return self._died(cause, last_words(self._pid, self._wire))
                continue
            if not isinstance(reply, DeviceRequest):
                return reply
            self._write(DeviceReply(self._device(reply.device, reply.data)))
            if watch:
                watch.excuse_wait()

    def _time_allowed_s(self, cpu_budget_s: float) -> tuple[float, float]:
        """To run and to sleep. Where the first has been cut short, so is the second."""
        allowance, flops = self._allowance, self._job_flops
        hang_s = self._budgets.hang_s * min(cpu_budget_s / self._budgets.hook_cpu_s, 1)
        return cpu_budget_s + (allowance.step_s if flops is None else allowance.job_s(flops)), hang_s

    @cached_property
    def _remains(self) -> Child:
        return self._reap(self._pid)

    def _died(self, cause: Literal["crash", "cpu", "hang"], words: str) -> NodeFailure:
        # Some libraries crash where the kernel refuses them memory.
        budget_mib = self._budgets.memory_mib
        spare_mib = budget_mib - self._remains.peak_bytes / limits.MIB
        is_near_limit = 0 <= spare_mib < max(_NEAR_LIMIT_MIB, _NEAR_LIMIT_SHARE * budget_mib)
        was_refused = cause == "crash" and is_near_limit and "Segmentation fault" in words
        if cause == "crash" and self._remains.was_killed and not words:
            words = "Its process was killed, as the kernel does when the machine's memory is full.\n"
        return NodeFailure(
            "memory" if was_refused else cause, words, *read_whereabouts(self._remains.whereabouts)
        )


def _size_bytes(request: Request) -> int:
    return sum(len(burst) for _, burst in request.bursts) if isinstance(request, Step) else 0
