"""Pooled isolation: a worker for each core flies most satellites, and a sample fly in processes of their own.

Requests go to a worker in batches, and replies come back so. This end never blocks on a write and reads all
workers while it waits for one, so full sockets cannot lock the two ends together.

A worker that crashes, hangs or fills its memory takes its satellites with it, through no fault of theirs. To
reset them would report a mission that nobody asked for. So the one to blame is named, and the mission ends.
"""

import select
from collections import deque
from collections.abc import Collection
from itertools import count, cycle
from time import monotonic
from typing import Literal, NoReturn

import msgspec

from flightsw import InputError
from flightsw.executive.core import DeviceCall
from flightsw.executive.executive import Outputs
from flightsw.executive.flash import STORE_DEVICE
from flightsw.executive.meter import read_whereabouts
from flightsw.host.limits import MIB
from flightsw.host.wire import (
    Boot,
    Closed,
    DeviceReply,
    DeviceRequest,
    NodeFailure,
    Reply,
    Request,
    Stop,
    Wire,
    Work,
    Worked,
    framed,
)
from flightsw.host.worker import OutOfMemory, Replies, Requests
from flightsw.mission import Manifest
from flightsw_ground.engine.allowances import HOST_FLOPS, budgets_by_node
from flightsw_ground.engine.hosts import Host, WorkerLost, decode_reply
from flightsw_ground.engine.launcher import ForkServer
from flightsw_ground.engine.machine import free_memory_bytes, usable_cores
from flightsw_ground.engine.watchdog import POLL_S, Watch, last_words

_BATCH = 8
_MEMORY_SHARE = 0.9
# Python's collector may go through all of a worker's satellites in any one step.
_COLLECTING_S = 0.002
_WHY_IT_ENDED = (
    "It shared a worker with other satellites, so the mission ended here. With "
    "--set runtime.isolation=process it would have been reset, and they would have flown on.\n"
)


class Pool:
    def __init__(self, server: ForkServer, manifest: Manifest, apart: Collection[str]) -> None:
        """The satellites in `apart`, and the ground, are left to the server."""
        self.idle_bytes = server.idle_bytes
        self._server = server
        self._numbers = count()
        self._poll = select.poll()
        pooled = [name for name in manifest.satellites if name not in apart]
        size = min(usable_cores(), len(pooled))
        room_bytes = int(_MEMORY_SHARE * free_memory_bytes() / max(size, 1))
        workers = [
            _WorkerHandle(server, manifest, pooled[at::size], room_bytes, self._poll) for at in range(size)
        ]
        self._workers = {each.descriptor: each for each in workers}
        self._worker_of = dict(zip(pooled, cycle(workers)))

    def launch(self, boot: Boot, device: DeviceCall) -> Host:
        if worker := self._worker_of.get(boot.provision.name):
            return _PooledHost(self, worker, next(self._numbers), boot, device)
        return _HostApart(self, self._server.launch(boot, device))

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def flush(self, awaited: int | None = None) -> None:
        for worker in self._workers.values():
            worker.flush(awaited)

    def await_news(self, host: "_PooledHost") -> None:
        """Until its reply or its call to a device has come, or its worker has gone."""
        worker, watch, check_s = host.worker, None, monotonic() + POLL_S
        self.flush(host.number)
        while host.reply is None and host.device_request is None and not worker.is_lost:
            batches = worker.batches_read
            for descriptor, _ in self._poll.poll(1000 * POLL_S):
                self._workers[descriptor].exchange()
            if worker.batches_read != batches:
                watch, check_s = None, monotonic() + POLL_S
            elif monotonic() >= check_s:
                watch, check_s = watch or Watch(worker.pid), monotonic() + POLL_S
                worker.check(watch)


class _WorkerHandle:
    def __init__(
        self, server: ForkServer, manifest: Manifest, names: list[str], room_bytes: int, poll: select.poll
    ) -> None:
        self._server, self._poll = server, poll
        self._names, self._budgets = ("", *manifest.satellites), budgets_by_node(manifest)
        own = [self._budgets[name] for name in names]
        self._hook_cpu_s = max(each.hook_cpu_s for each in own) + _COLLECTING_S * len(own)
        self._hang_s = max(each.hang_s for each in own)
        # As much as its satellites could have taken alone, and one more, if the machine has it.
        budgets_mib = [each.memory_mib + each.store_mib for each in own]
        self._room_bytes = min(int(sum(budgets_mib) + max(budgets_mib)) * MIB, room_bytes)
        self.pid, connection = server.launch_worker(self._room_bytes)
        connection.setblocking(False)
        self.descriptor = connection.fileno()
        poll.register(self.descriptor, select.POLLIN)
        self.hosts: dict[int, _PooledHost] = {}
        self.batches_read = 0
        self.is_lost = False
        self.most_job_flops = 0.0
        self._wire = Wire[Replies | OutOfMemory](connection, Replies | OutOfMemory)
        self._batch: list[tuple[int, Request]] = []
        self._unwritten: deque[memoryview] = deque()

    def post(self, number: int, request: Request) -> None:
        self._batch.append((number, request))
        if len(self._batch) >= _BATCH or isinstance(request, Boot | DeviceReply):
            self.flush()

    def flush(self, awaited: int | None = None) -> None:
        if self._batch and not self.is_lost:
            self._unwritten.extend(map(memoryview, framed(Requests(self._batch, awaited))))
            self._write()
        self._batch = []

    def exchange(self) -> None:
        """Write and read as much as can be without waiting."""
        if self._unwritten:
            self._write()
        try:
            self._take(self._wire.receive())
            while self._wire.has_input:
                self._take(self._wire.receive())
        except BlockingIOError:
            pass
        except (Closed, msgspec.DecodeError) as closed:
            self._lose("crash", str(closed))

    def check(self, watch: Watch) -> None:
        """Which of its satellites runs is not known here, so each has the time that any could be due."""
        job_s = self.most_job_flops / HOST_FLOPS + self._server.allowance.job_s(self.most_job_flops)
        if cause := watch.overrun(self._hook_cpu_s + job_s, self._hang_s):
            self._lose(cause, last_words(self.pid, self._wire))

    def close(self) -> None:
        if not self.is_lost:
            self.is_lost = True
            self._poll.unregister(self.descriptor)
            self._wire.connection.close()

    def _write(self) -> None:
        unwritten = self._unwritten
        try:
            while unwritten:
                unwritten[0] = unwritten[0][self._wire.connection.send(unwritten[0]) :]
                if not unwritten[0]:
                    unwritten.popleft()
        except BlockingIOError:
            pass
        except ConnectionError:
            unwritten.clear()  # Its last words are still there to be read.
        self._poll.modify(self.descriptor, select.POLLIN | (select.POLLOUT if unwritten else 0))

    def _take(self, batch: Replies | OutOfMemory) -> None:
        if isinstance(batch, OutOfMemory):
            self._run_out(batch)
        self.batches_read += 1
        for number, encoded in batch.items:
            reply = decode_reply(encoded)
            if host := self.hosts.get(number):
                host.take(reply)
            elif isinstance(reply, DeviceRequest):
                self.post(number, DeviceReply(b""))

    def _lose(self, cause: Literal["crash", "cpu", "hang"], words: str) -> NoReturn:
        remains = self._server.reap(self.pid)
        self.close()
        plugin, hook = read_whereabouts(remains.whereabouts)
        if cause == "crash" and remains.was_killed and not words:
            raise InputError(
                f"A worker was killed at {remains.peak_bytes / MIB:,.0f} MiB, as the kernel does when the "
                f"machine's memory is full. It was in {hook} in {plugin}, for {self._names[remains.node]}."
            )
        raise WorkerLost(remains.node, NodeFailure(cause, words + _WHY_IT_ENDED, plugin, hook))

    def _run_out(self, report: OutOfMemory) -> NoReturn:
        self.close()
        name, failed = self._names[report.node], report.failure
        if report.taken_bytes > self._budgets[name].memory_mib * MIB:
            raise WorkerLost(
                report.node, msgspec.structs.replace(failed, traceback=failed.traceback + _WHY_IT_ENDED)
            )
        raise InputError(
            f"A worker used up the {self._room_bytes / MIB:,.0f} MiB that it had for {len(self.hosts):,} "
            f"satellites. {name} had taken most, {report.taken_bytes / MIB:,.1f} MiB, chiefly in "
            f"{failed.hook} in {failed.plugin}. If that is no leak, fly fewer satellites or a smaller model, "
            "or free some of the machine's memory."
        )


class _PooledHost:
    __slots__ = (
        "_device",
        "_is_asked",
        "_is_stopped",
        "_pool",
        "device_request",
        "number",
        "reply",
        "worker",
    )

    def __init__(
        self, pool: Pool, worker: _WorkerHandle, number: int, boot: Boot, device: DeviceCall
    ) -> None:
        self._pool, self.worker, self.number, self._device = pool, worker, number, device
        self.reply: Reply | None = None
        self.device_request: DeviceRequest | None = None
        self._is_asked = self._is_stopped = False
        worker.hosts[number] = self
        worker.post(number, boot)

    def send(self, request: Request) -> None:
        if not isinstance(request, Work):
            self._is_asked, self._is_stopped = True, isinstance(request, Stop)
        elif self._is_asked:
            return  # That step runs the jobs first.
        self.worker.post(self.number, request)

    def take(self, reply: Reply) -> None:
        if isinstance(reply, DeviceRequest):
            if reply.device == STORE_DEVICE:
                self._serve(reply)
            else:
                self.device_request = reply
        elif not isinstance(reply, Worked):
            self.reply = reply

    def receive(self, cpu_budget_s: float) -> Reply:
        while (reply := self.reply) is None:
            if self.worker.is_lost:
                return NodeFailure("crash", "Its worker has gone.")
            if request := self.device_request:
                self.device_request = None
                self._serve(request)
            self._pool.await_news(self)
        self.reply, self._is_asked = None, False
        if isinstance(reply, Outputs) and reply.job_flops > self.worker.most_job_flops:
            self.worker.most_job_flops = reply.job_flops
        return reply

    def kill(self) -> int:
        del self.worker.hosts[self.number]
        if self.device_request:
            self.worker.post(self.number, DeviceReply(b""))
        if not self._is_stopped:
            self.worker.post(self.number, Stop())
        return 0

    def _serve(self, request: DeviceRequest) -> None:
        self.worker.post(self.number, DeviceReply(self._device(request.device, request.data)))


class _HostApart:
    """A node in its own process. The workers are given what they can do while it is waited for."""

    def __init__(self, pool: Pool, host: Host) -> None:
        self._pool, self._host = pool, host

    def send(self, request: Request) -> None:
        self._host.send(request)

    def receive(self, cpu_budget_s: float) -> Reply:
        self._pool.flush()
        return self._host.receive(cpu_budget_s)

    def kill(self) -> int:
        return self._host.kill()
