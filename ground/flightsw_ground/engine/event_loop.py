"""The event loop: one serial loop on a virtual clock, ordered by time, then node, then sequence.

A node is stepped only when a burst reaches it or its own wake-up comes, so an idle one costs nothing. Steps
and jobs may be begun early, on other cores, but their outputs and their calls to devices wait for their turn.

The spacecraft keep a queue of their own, on the same clock. A node is stepped for one of their changes only
if it alters what may run.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from flightsw import NEVER_NS
from flightsw.executive.events import SwitchedOff, SwitchedOn
from flightsw.executive.executive import Outputs
from flightsw.executive.flash import STORE_DEVICE, serve_blobs, without_blobs
from flightsw.executive.software import Provision
from flightsw.host.wire import Boot, NodeFailure, Reply, Stop, Stopped
from flightsw.mission import Mission
from flightsw_ground.engine.agenda import Agenda
from flightsw_ground.engine.allowances import HOST_FLOPS
from flightsw_ground.engine.hosts import Launcher, WorkerLost
from flightsw_ground.engine.look_ahead import LookAhead
from flightsw_ground.engine.node_slot import Arrival, NodeSlot
from flightsw_ground.engine.recovery import Recovery
from flightsw_ground.results.observer import Observer
from flightsw_ground.world.faults import InjectedFault
from flightsw_ground.world.radio import Radio
from flightsw_ground.world.spacecraft import Fleet

Pace = Callable[[int], int | None]
"""Waits for the wall clock to reach a mission time; or returns an earlier one, if the ground has input."""


class Device(Protocol):
    """The emulator's side of a device that nodes call."""

    def call(self, node_index: int, now_ns: int, request: bytes) -> bytes: ...


class EventLoop:
    def __init__(
        self,
        mission: Mission,
        provisions: Sequence[Provision],
        launcher: Launcher,
        radio: Radio,
        fleet: Fleet,
        devices: Mapping[str, Device],
        observer: Observer,
        pace: Pace | None = None,
    ) -> None:
        self.now_ns = 0
        self._mission = mission
        self._budgets = [mission.settings_of(name).budgets for name in mission.plan.names]
        self._radio = radio
        self._fleet = fleet
        self._devices = devices
        self._observer = observer
        self._recovery = Recovery(mission, observer)
        self._slots = [
            NodeSlot(at, each, launcher, fleet.crafts.get(at)) for at, each in enumerate(provisions)
        ]
        self._pace = pace
        self._agenda = Agenda(self._slots, mission.duration_ns)
        self._ahead = LookAhead(self._slots, self._agenda, radio, is_live=pace is not None)
        self._has_ended = False

    def fly(self, faults: Sequence[InjectedFault]) -> None:
        """Run until a node ends the mission, or its time is up."""
        agenda, duration_ns = self._agenda, self._mission.duration_ns
        for slot in self._slots:
            self._boot(slot)
            agenda.wake(slot, 0)
        for fault in faults:
            slot = self._slots[self._mission.plan.index.get(fault.satellite or "", 0)]
            agenda.post(slot, fault.span_ns[0], fault)
        while self._observer.stop_reason is None:
            if self._pace:
                self._keep_pace(self._pace)
            next_ns, fleet_ns = agenda.next_ns, self._fleet.next_ns
            if fleet_ns <= next_ns and fleet_ns <= duration_ns:
                self._advance_fleet()
            elif next_ns <= duration_ns:
                self._take_turn(next_ns)
            else:
                self._observer.now_ns, self._observer.stop_reason = duration_ns, "duration"

    def land(self) -> None:
        """Stop every node, and account for what each still holds.

        A step that was begun for a time after the end has no effect, but that its node reports from then.
        """
        self._has_ended = True
        hosts = {slot: slot.host for slot in self._slots if slot.host is not None}
        for slot in list(hosts):
            while slot.stepping:
                slot.end_step(reply := self._receive(slot))
                if not isinstance(reply, Outputs):
                    del hosts[slot]
        for host in hosts.values():
            host.send(Stop())
        for slot in hosts:
            if isinstance(reply := self._receive(slot), Stopped):
                self._observer.usage.cpu_ns.update(reply.cpu_ns)
                for event in reply.events:
                    self._observer.hear(slot.index, event)
        for slot in self._slots:
            if not (slot.lost or slot.is_off):
                self._recovery.switch_off(slot, "mission ended")
        self._fleet.land(self._observer.now_ns)

    def _take_turn(self, now_ns: int) -> None:
        self.now_ns = self._observer.now_ns = now_ns
        (slot, happenings), arrivals = self._agenda.take(now_ns), []
        for happening in happenings:
            if isinstance(happening, Arrival):
                arrivals.append(happening)
            else:
                self._recovery.strike(slot, happening)
        if slot.host is None and slot.boots_ns == now_ns:
            self._boot(slot)
        if not (slot.stepping or slot.hears(now_ns, arrivals)):
            arrivals = []
        if slot.host is not None and (arrivals or slot.wake_ns == now_ns):
            self._step(slot, arrivals)
        if slot.craft and slot.craft.changes:
            self._follow_spacecraft(slot, now_ns + 1)
        if slot.host is None:
            self._agenda.wake(slot, slot.boots_ns)
        self._agenda.in_view.append(slot)

    def _advance_fleet(self) -> None:
        now_ns = self.now_ns = self._observer.now_ns = self._fleet.next_ns
        if index := self._fleet.advance():
            self._follow_spacecraft(self._slots[index], now_ns)

    def _follow_spacecraft(self, slot: NodeSlot, step_ns: int) -> None:
        """Record what it has shed or restored, and have the node act on that."""
        assert slot.craft is not None
        changes, slot.craft.changes = slot.craft.changes, []
        for event in changes:
            self._observer.note(slot.index, event)
            if isinstance(event, SwitchedOff):
                self._recovery.run_out(slot)
            elif isinstance(event, SwitchedOn):
                self._recovery.switch_on(slot)
        self._agenda.wake(slot, slot.boots_ns if slot.host is None else step_ns)

    def _keep_pace(self, pace: Pace) -> None:
        next_ns = min(self._agenda.next_ns, self._fleet.next_ns, self._mission.duration_ns)
        if (input_ns := pace(next_ns)) is not None:
            ground = self._slots[0]
            self._agenda.wake(ground, min(max(input_ns, self.now_ns + 1), ground.wake_ns))

    def _boot(self, slot: NodeSlot) -> None:
        device = partial(self._call_device, slot.index)
        slot.host = slot.launcher.launch(Boot(slot.provision, without_blobs(slot.records)), device)

    def _call_device(self, index: int, name: str, request: bytes) -> bytes:
        if name == STORE_DEVICE:
            return serve_blobs(self._slots[index].records, self._slots[index].write, request)
        # After the end nothing may be booked or spent. The node fails on this answer, unheard.
        return b"" if self._has_ended else self._devices[name].call(index, self.now_ns, request)

    def _step(self, slot: NodeSlot, arrivals: list[Arrival]) -> None:
        now_ns = self.now_ns
        if not slot.stepping:
            slot.begin_step(now_ns, arrivals, slot.state_at(now_ns))
        if arrivals and slot.craft:
            slot.craft.receive(now_ns, sum([each.airtime_ns for each in arrivals]))
        self._ahead.begin_steps(now_ns)
        self._ahead.begin_jobs()
        slot.end_step(reply := self._receive(slot))
        if isinstance(reply, Outputs):
            self._apply(slot, reply)
        elif isinstance(reply, NodeFailure):
            self._recovery.recover(slot, reply)

    def _receive(self, slot: NodeSlot) -> Reply | None:
        """None if a worker has been lost, which ends the mission."""
        assert slot.host is not None
        # The ground does something for every satellite, so it gets a satellite's budget for each ten.
        share = self._recovery.patience if slot.index else 1 + len(self._slots) / 10
        jobs_s = 0 if slot.job_due_ns == NEVER_NS else slot.job_flops / HOST_FLOPS
        try:
            return slot.host.receive(share * self._budgets[slot.index].hook_cpu_s + jobs_s)
        except WorkerLost as lost:
            self._observer.note_failure(lost.node, lost.failed)
            self._observer.stop_reason = self._observer.stop_reason or "worker fault"
            # Its own reply may still come, and must not be taken for its last report.
            self._recovery.switch_off(slot, "mission ended")
            slot.boots_ns = NEVER_NS
            return None

    def _apply(self, slot: NodeSlot, outputs: Outputs) -> None:
        observer, agenda, index, now_ns = self._observer, self._agenda, slot.index, self.now_ns
        slot.write(outputs.writes)
        for window, frames in outputs.bursts:
            sent = self._radio.transmit(index, now_ns, window, frames)
            observer.note_transmission(index, sent)
            if sent.burst:
                agenda.post(
                    self._slots[sent.receiver], sent.arrival_ns, Arrival(index, sent.burst, sent.airtime_ns)
                )
        observer.usage.add_step(index, outputs.counts, slot.store_bytes + outputs.local_bytes)
        for event in outputs.events:
            observer.hear(index, event)
        if slot.craft:
            slot.craft.run_jobs(now_ns, outputs.busy_until_ns)
        slot.job_due_ns, slot.job_flops, slot.working = outputs.job_due_ns, outputs.job_flops, False
        if index and slot.job_due_ns <= self._mission.duration_ns:
            self._ahead.note_job(slot)
        agenda.wake(slot, max(outputs.wake_ns, now_ns + 1))
        if outputs.reset:
            self._recovery.reset(slot, "commanded")
