"""The virtual clock: one serial loop over events, ordered by time, then node, then sequence.

A node is stepped only when a burst reaches it or its own wake-up comes, so an idle one costs nothing. When
the clock reaches the end of a job that has not run, every pending job runs, across all cores. A node that
fails is killed, and boots again from its store.
"""

import heapq
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Protocol

from flightsw import NEVER_NS, stream, to_ns
from flightsw.executive.executive import SAFE_MODE, Outputs
from flightsw.executive.holdings import held_updates, stored_models
from flightsw.executive.store import as_record
from flightsw.host.wire import Boot, Failed, Step, Stop, Stopped, Work
from flightsw.mission import Mission, Provision
from flightsw_ground.control.observer import Observer
from flightsw_ground.emulator.faults import Fault
from flightsw_ground.emulator.hosts import Host, InlineLauncher, Launcher
from flightsw_ground.emulator.radio import Radio, flip_bits

# A job may take the host a second for each of these that it declared, beyond a hook's budget.
_HOST_FLOPS = 5e7

Pace = Callable[[int], int | None]
"""Waits for the wall clock to reach a mission time; or returns an earlier one, if the ground has input."""


class Device(Protocol):
    """The emulator's side of a device that nodes call."""

    def call(self, node_index: int, now_ns: int, request: bytes) -> bytes: ...


@dataclass(slots=True, eq=False)
class Seat:
    """What the emulator keeps of a node, across its resets."""

    index: int
    provision: Provision
    launcher: Launcher
    host: Host | None = None
    records: dict[str, bytes] = field(default_factory=dict)
    store_bytes: int = 0
    boots_ns: int = 0
    """When it next boots, while it has no host."""
    wake_ns: int = NEVER_NS
    job_due_ns: int = NEVER_NS
    job_flops: float = 0.0
    failures: int = 0


class Emulator:
    def __init__(
        self,
        mission: Mission,
        provisions: Sequence[Provision],
        launcher: Launcher,
        radio: Radio,
        devices: Mapping[str, Device],
        observer: Observer,
    ) -> None:
        self.now_ns = 0
        self._mission = mission
        self._budgets = mission.settings.budgets
        self._radio = radio
        self._devices = devices
        self._observer = observer
        ground = InlineLauncher(mission)
        self._seats = [Seat(at, each, launcher if at else ground) for at, each in enumerate(provisions)]
        self._working: set[Seat] = set()
        # Time, node, sequence, and what happens: a burst from a peer, a fault, or just a wake-up.
        self._queue: list[tuple[int, int, int, tuple[int, bytes] | Fault | None]] = []
        self._sequence = count()

    def fly(self, faults: Sequence[Fault], pace: Pace | None = None) -> None:
        """Run until a node ends the mission, or its time is up."""
        for seat in self._seats:
            self._boot(seat)
            self._wake(seat, 0)
        for fault in faults:
            self._post(fault.span_ns[0], self._mission.plan.index.get(fault.satellite or "", 0), fault)
        queue, duration_ns = self._queue, self._mission.duration_ns
        while self._observer.stop_reason is None:
            if pace:
                self._keep_pace(pace)
            if not queue or queue[0][0] > duration_ns:
                self._observer.now_ns, self._observer.stop_reason = duration_ns, "duration"
                return
            now_ns, index = queue[0][:2]
            seat, bursts = self._seats[index], []
            self.now_ns = self._observer.now_ns = now_ns
            while queue and queue[0][0] == now_ns and queue[0][1] == index:
                happening = heapq.heappop(queue)[3]
                if isinstance(happening, Fault):
                    self._strike(seat, happening)
                elif happening is not None:
                    bursts.append(happening)
            if seat.host is None and seat.boots_ns == now_ns:
                self._boot(seat)
            if seat.host is not None and (bursts or seat.wake_ns == now_ns):
                self._step(seat, bursts)

    def land(self) -> None:
        """Stop every node, and account for what each still holds."""
        hosts = [seat.host for seat in self._seats if seat.host is not None]
        for host in hosts:
            host.send(Stop())
        for host in hosts:
            if isinstance(reply := host.receive(self._budgets.hook_cpu_s), Stopped):
                self._observer.usage.cpu_ns.update(reply.cpu_ns)
        for seat in self._seats:
            self._kill(seat)
            if seat.boots_ns != NEVER_NS:
                self._observer.ledger.strand(held_updates(seat.records), "mission ended")

    def _keep_pace(self, pace: Pace) -> None:
        next_ns = min(self._queue[0][0] if self._queue else NEVER_NS, self._mission.duration_ns)
        if (input_ns := pace(next_ns)) is not None:
            ground = self._seats[0]
            self._wake(ground, min(max(input_ns, self.now_ns + 1), ground.wake_ns))

    def _post(self, time_ns: int, index: int, happening: tuple[int, bytes] | Fault | None) -> None:
        heapq.heappush(self._queue, (time_ns, index, next(self._sequence), happening))

    def _wake(self, seat: Seat, wake_ns: int) -> None:
        if wake_ns != seat.wake_ns and wake_ns <= self._mission.duration_ns:
            self._post(wake_ns, seat.index, None)
        seat.wake_ns = wake_ns

    def _boot(self, seat: Seat) -> None:
        device = partial(self._call_device, seat.index)
        seat.host = seat.launcher.launch(Boot(seat.provision, seat.records), device)

    def _call_device(self, index: int, name: str, request: bytes) -> bytes:
        return self._devices[name].call(index, self.now_ns, request)

    def _step(self, seat: Seat, bursts: list[tuple[int, bytes]]) -> None:
        if seat.job_due_ns <= self.now_ns:
            self._run_jobs()
        if seat.host is None:
            return
        seat.host.send(Step(self.now_ns, bursts))
        reply = seat.host.receive(self._budgets.hook_cpu_s)
        if isinstance(reply, Outputs):
            self._apply(seat, reply)
        elif isinstance(reply, Failed):
            self._recover(seat, reply)

    def _apply(self, seat: Seat, outputs: Outputs) -> None:
        observer, records = self._observer, seat.records
        for key, record in outputs.writes.items():
            seat.store_bytes += len(record or b"") - len(records.pop(key, b""))
            if record is not None:
                records[key] = record
        for window, frames in outputs.bursts:
            sent = self._radio.transmit(seat.index, self.now_ns, window, frames)
            observer.usage.add_transmission(seat.index, sent)
            if sent.burst:
                self._post(sent.arrival_ns, sent.receiver, (seat.index, sent.burst))
        observer.usage.add_step(seat.index, outputs.counts, seat.store_bytes)
        for event in outputs.events:
            observer.note(seat.index, event.name, event.fields)
        seat.job_due_ns, seat.job_flops = outputs.job_due_ns, outputs.job_flops
        if seat.job_due_ns != NEVER_NS:
            self._working.add(seat)
        self._wake(seat, max(outputs.wake_ns, self.now_ns + 1))
        if outputs.reset:
            self._reset(seat, "commanded")

    def _run_jobs(self) -> None:
        seats = sorted(self._working, key=lambda seat: seat.index)
        self._working.clear()
        hosts = [seat.host for seat in seats if seat.host is not None]
        # Enough at once to keep every core busy, and no more, since each has a peak of memory.
        ahead = 4 * (os.cpu_count() or 1)
        for host in hosts[:ahead]:
            host.send(Work())
        for position, (seat, host) in enumerate(zip(seats, hosts, strict=True)):
            reply = host.receive(self._budgets.hook_cpu_s + seat.job_flops / _HOST_FLOPS)
            if position + ahead < len(hosts):
                hosts[position + ahead].send(Work())
            seat.job_due_ns = NEVER_NS
            if isinstance(reply, Failed):
                self._recover(seat, reply)

    def _recover(self, seat: Seat, failed: Failed) -> None:
        """In steps: a reset; then safe mode; then, if even that fails, the satellite stays off."""
        seat.failures += 1
        known = self._observer.note_failure(seat.index, failed)
        # A bug that has already driven one satellite into safe mode needs no second proof.
        if known:
            seat.failures = max(seat.failures, self._budgets.resets)
        if not seat.index:
            self._observer.stop_reason = "ground fault"
        elif seat.failures >= 2 * self._budgets.resets:
            self._lose(seat)
        else:
            self._reset(seat, failed.cause)
            if seat.failures >= self._budgets.resets:
                seat.records[SAFE_MODE] = as_record(b"")
                self._observer.note_safe_mode(seat.index, failed)

    def _strike(self, seat: Seat, fault: Fault) -> None:
        target = fault.station or fault.satellite
        self._observer.note(seat.index, "fault_injected", {"kind": fault.kind, "target": target})
        if seat.boots_ns == NEVER_NS:
            return
        if fault.kind == "loss":
            self._lose(seat)
        elif fault.kind in ("reset", "bit-flip"):
            self._reset(seat, "injected")
        if fault.kind == "bit-flip":
            self._corrupt(seat, fault.bits)

    def _corrupt(self, seat: Seat, bits: int) -> None:
        rng = stream(self._mission.seed, "bit flip", seat.index, self.now_ns)
        if keys := sorted(key for key, record in seat.records.items() if any(stored_models({key: record}))):
            key = keys[rng.integers(len(keys))]
            self._observer.ledger.strand(held_updates({key: seat.records[key]}), "store corrupted")
            seat.records[key] = flip_bits(seat.records[key], bits, rng)

    def _reset(self, seat: Seat, cause: str) -> None:
        self._kill(seat)
        self._observer.note(seat.index, "reset", {"cause": cause})
        self._observer.ledger.strand(held_updates(seat.records), "reset")
        seat.boots_ns = self.now_ns + max(to_ns(self._mission.settings.compute.boot_s), 1)
        self._wake(seat, seat.boots_ns)

    def _lose(self, seat: Seat) -> None:
        self._kill(seat)
        self._observer.note(seat.index, "satellite_lost", {})
        self._observer.ledger.strand(held_updates(seat.records), "satellite lost")
        seat.boots_ns = seat.wake_ns = NEVER_NS

    def _kill(self, seat: Seat) -> None:
        host, seat.host, seat.job_due_ns = seat.host, None, NEVER_NS
        self._working.discard(seat)
        if host is not None:
            self._observer.usage.add_peak(seat.index, host.kill())
