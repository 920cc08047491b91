"""The virtual clock: one serial loop over events, ordered by time, then node, then sequence.

A node is stepped only when a burst reaches it or its own wake-up comes, so an idle one costs nothing. When
the clock reaches the end of a job that has not run, every pending job runs, across all cores.

Nothing can reach a node faster than light from its nearest neighbour. So a step that is due sooner than that
already has all its inputs, and is begun early, on another core. Its outputs still take effect in their turn.
"""

import heapq
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Protocol

from flightsw import NEVER_NS
from flightsw.executive.executive import Outputs
from flightsw.host.wire import Boot, Failed, Step, Stop, Stopped, Work
from flightsw.mission import Mission, Provision
from flightsw_ground.control.observer import Observer
from flightsw_ground.emulator.berth import Berth
from flightsw_ground.emulator.faults import Fault
from flightsw_ground.emulator.hosts import Launcher
from flightsw_ground.emulator.radio import Radio
from flightsw_ground.emulator.recovery import Recovery

# A job may take the host a second for each of these that it declared, beyond a hook's budget.
_HOST_FLOPS = 5e7
_EVENTS_AHEAD = 6

Pace = Callable[[int], int | None]
"""Waits for the wall clock to reach a mission time; or returns an earlier one, if the ground has input."""

Happening = tuple[int, bytes] | Fault | None
"""A burst from a peer, a fault, or just a wake-up."""


class Device(Protocol):
    """The emulator's side of a device that nodes call."""

    def call(self, node_index: int, now_ns: int, request: bytes) -> bytes: ...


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
        self._recovery = Recovery(mission, observer)
        self._berths = [Berth(at, each, launcher) for at, each in enumerate(provisions)]
        self._working: set[Berth] = set()
        self._queue: list[tuple[int, int, int, Happening]] = []
        self._sequence = count()

    def fly(self, faults: Sequence[Fault], pace: Pace | None = None) -> None:
        """Run until a node ends the mission, or its time is up."""
        for berth in self._berths:
            self._boot(berth)
            self._wake(berth, 0)
        for fault in faults:
            self._post(fault.span_ns[0], self._mission.plan.index.get(fault.satellite or "", 0), fault)
        queue, duration_ns = self._queue, self._mission.duration_ns
        while self._observer.stop_reason is None:
            if pace:
                self._keep_pace(pace)
            if not queue or queue[0][0] > duration_ns:
                self._observer.now_ns, self._observer.stop_reason = duration_ns, "duration"
                return
            self._take_turn()

    def land(self) -> None:
        """Stop every node, and account for what each still holds."""
        hosts = [berth.host for berth in self._berths if berth.host is not None and not berth.stepping]
        for host in hosts:
            host.send(Stop())
        for host in hosts:
            if isinstance(reply := host.receive(self._budgets.hook_cpu_s), Stopped):
                self._observer.usage.cpu_ns.update(reply.cpu_ns)
        for berth in self._berths:
            if not berth.lost:
                self._recovery.switch_off(berth, "mission ended")

    def _take_turn(self) -> None:
        """All that happens to one node at one moment."""
        queue, bursts = self._queue, []
        now_ns, index = queue[0][:2]
        berth = self._berths[index]
        self.now_ns = self._observer.now_ns = now_ns
        while queue and queue[0][0] == now_ns and queue[0][1] == index:
            happening = heapq.heappop(queue)[3]
            if isinstance(happening, Fault):
                self._recovery.strike(berth, happening)
            elif happening is not None:
                bursts.append(happening)
        if berth.host is None and berth.boots_ns == now_ns:
            self._boot(berth)
        if berth.host is not None and (bursts or berth.wake_ns == now_ns):
            self._step(berth, bursts)
        if berth.host is None:
            self._wake(berth, berth.boots_ns)

    def _keep_pace(self, pace: Pace) -> None:
        next_ns = min(self._queue[0][0] if self._queue else NEVER_NS, self._mission.duration_ns)
        if (input_ns := pace(next_ns)) is not None:
            ground = self._berths[0]
            self._wake(ground, min(max(input_ns, self.now_ns + 1), ground.wake_ns))

    def _post(self, time_ns: int, index: int, happening: Happening) -> None:
        heapq.heappush(self._queue, (time_ns, index, next(self._sequence), happening))

    def _wake(self, berth: Berth, wake_ns: int) -> None:
        if wake_ns != berth.wake_ns and wake_ns <= self._mission.duration_ns:
            self._post(wake_ns, berth.index, None)
        berth.wake_ns = wake_ns

    def _boot(self, berth: Berth) -> None:
        device = partial(self._call_device, berth.index)
        berth.host = berth.launcher.launch(Boot(berth.provision, berth.records), device)

    def _cpu_budget_s(self, berth: Berth) -> float:
        """The ground does something for every satellite, so it gets a satellite's budget for each ten."""
        share = self._recovery.patience if berth.index else 1 + len(self._berths) / 10
        return share * self._budgets.hook_cpu_s

    def _call_device(self, index: int, name: str, request: bytes) -> bytes:
        return self._devices[name].call(index, self.now_ns, request)

    def _step(self, berth: Berth, bursts: list[tuple[int, bytes]]) -> None:
        if berth.job_due_ns <= self.now_ns:
            self._run_jobs()
        if berth.host is None:
            return
        if not berth.stepping:
            berth.host.send(Step(self.now_ns, bursts))
            berth.stepping = True
        self._step_ahead()
        reply, berth.stepping = berth.host.receive(self._cpu_budget_s(berth)), False
        if isinstance(reply, Outputs):
            self._apply(berth, reply)
        elif isinstance(reply, Failed):
            self._recovery.recover(berth, reply)

    def _step_ahead(self) -> None:
        """Begin each satellite's next step among the next few events, if its inputs can no longer change."""
        # Not the ground's, which a live command may wake at any time.
        queue, seen = self._queue, {0}
        events = [heapq.heappop(queue) for _ in range(min(_EVENTS_AHEAD, len(queue)))]
        for time_ns, index, _, happening in events:
            berth = self._berths[index]
            if index in seen or berth.stepping or (happening is None and berth.wake_ns != time_ns):
                continue
            seen.add(index)
            inputs = [each[3] for each in events if each[:2] == (time_ns, index) and each[3] is not None]
            bursts = [each for each in inputs if not isinstance(each, Fault)]
            if (
                berth.host is not None
                and len(bursts) == len(inputs)
                and not (queue and queue[0][:2] == (time_ns, index))
                and time_ns < min(berth.job_due_ns, self._radio.first_arrival_ns(index, self.now_ns))
            ):
                berth.host.send(Step(time_ns, bursts))
                berth.stepping = True
        for event in events:
            heapq.heappush(queue, event)

    def _apply(self, berth: Berth, outputs: Outputs) -> None:
        observer = self._observer
        berth.write(outputs.writes)
        for window, frames in outputs.bursts:
            sent = self._radio.transmit(berth.index, self.now_ns, window, frames)
            observer.usage.add_transmission(berth.index, sent)
            if sent.burst:
                self._post(sent.arrival_ns, sent.receiver, (berth.index, sent.burst))
        observer.usage.add_step(berth.index, outputs.counts, berth.store_bytes)
        for event in outputs.events:
            observer.note(berth.index, event.name, event.fields)
        berth.job_due_ns, berth.job_flops = outputs.job_due_ns, outputs.job_flops
        if berth.job_due_ns != NEVER_NS:
            self._working.add(berth)
        self._wake(berth, max(outputs.wake_ns, self.now_ns + 1))
        if outputs.reset:
            self._recovery.reset(berth, "commanded")

    def _run_jobs(self) -> None:
        free = sorted((berth for berth in self._working if not berth.stepping), key=lambda each: each.index)
        self._working.difference_update(free)
        jobs = [(berth, berth.host) for berth in free if berth.host and berth.job_due_ns != NEVER_NS]
        # Enough at once to keep every core busy, and no more, since each has a peak of memory.
        ahead = 4 * (os.cpu_count() or 1)
        for _, host in jobs[:ahead]:
            host.send(Work())
        for position, (berth, host) in enumerate(jobs):
            reply = host.receive(self._cpu_budget_s(berth) + berth.job_flops / _HOST_FLOPS)
            if position + ahead < len(jobs):
                jobs[position + ahead][1].send(Work())
            berth.job_due_ns = NEVER_NS
            if isinstance(reply, Failed):
                self._recovery.recover(berth, reply)
                self._wake(berth, berth.boots_ns)
