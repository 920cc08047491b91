"""Begins work before its turn, so that other cores do it while the event loop applies what came earlier.

A node's next step is begun once nothing can change its inputs: no burst that has yet to be sent could arrive
in time, no fault strikes with it, and its spacecraft's state is known. That depends on the mission alone, so
every host is given the same steps. Jobs are begun in the order in which they end, a few for each core.

A satellite's step changes its charge, which its next step is told, so it takes one at a time. The ground has
no spacecraft and may hear from every satellite in a row, so its steps are queued behind one another.
"""

import heapq
from bisect import bisect_right, insort
from collections.abc import Sequence

from flightsw import NEVER_NS
from flightsw.host.wire import Work
from flightsw_ground.engine.agenda import Agenda, time_of
from flightsw_ground.engine.hosts import MOST_QUEUED_STEPS, SMALL_STEP_BYTES
from flightsw_ground.engine.machine import usable_cores
from flightsw_ground.engine.node_slot import Arrival, NodeSlot
from flightsw_ground.world.radio import Radio

# Enough to keep every core busy, and no more, since each has a peak of memory.
_JOBS_PER_CORE = 4


class LookAhead:
    def __init__(self, slots: Sequence[NodeSlot], agenda: Agenda, radio: Radio, *, is_live: bool) -> None:
        """In a live mission an operator's command may wake the ground at any time."""
        self._slots = slots
        self._agenda = agenda
        self._radio = radio
        self._is_live = is_live
        self._unproven: list[tuple[int, int]] = []
        """A heap of nodes, each with the time from which light could no longer reach it before its turn."""
        self._jobs: list[tuple[int, int]] = []
        """Sorted: nodes, each with the time at which its first job ends."""
        self._jobs_ahead = _JOBS_PER_CORE * usable_cores()

    def begin_steps(self, now_ns: int) -> None:
        candidates, unproven, horizon_ns = self._agenda.in_view, self._unproven, self._agenda.horizon_ns
        while unproven and unproven[0][0] <= now_ns:
            slot = self._slots[heapq.heappop(unproven)[1]]
            slot.unproven_ns = -1
            candidates.append(slot)
        for slot in candidates:
            if slot.stepping or (time_ns := slot.next_ns) >= horizon_ns or time_ns == slot.unproven_ns:
                continue
            if (lacking_ns := time_ns - self._radio.first_arrival_ns(slot.index, now_ns)) < 0:
                self._begin(slot, time_ns)
            else:
                slot.unproven_ns = time_ns
                heapq.heappush(unproven, (now_ns + lacking_ns + 1, slot.index))
        candidates.clear()
        if (ground := self._slots[0]).stepping and not self._is_live:
            self._queue_steps(ground, now_ns)

    def note_job(self, slot: NodeSlot) -> None:
        insort(self._jobs, (slot.job_due_ns, slot.index))

    def begin_jobs(self) -> None:
        jobs, position = self._jobs, 0
        while position < min(len(jobs), self._jobs_ahead):
            due_ns, index = jobs[position]
            slot = self._slots[index]
            if slot.job_due_ns != due_ns or slot.host is None:
                del jobs[position]
                continue
            if not slot.working:
                slot.working = True
                slot.host.send(Work())
            position += 1

    def _queue_steps(self, ground: NodeSlot, now_ns: int) -> None:
        happenings = ground.happenings
        while len(ground.queued_ns) < MOST_QUEUED_STEPS:
            position = bisect_right(happenings, ground.begun_ns, key=time_of)
            time_ns = happenings[position][0] if position < len(happenings) else NEVER_NS
            if time_ns >= self._agenda.horizon_ns or time_ns >= self._radio.first_arrival_ns(0, now_ns):
                return
            self._begin(ground, time_ns)
            if ground.begun_ns != time_ns:
                return

    def _begin(self, slot: NodeSlot, time_ns: int) -> None:
        if slot.host is None or (self._is_live and not slot.index):
            return
        happenings = slot.happenings_at(time_ns)
        arrivals = [each for each in happenings if isinstance(each, Arrival)]
        if slot.stepping and sum(len(each.burst) for each in arrivals) > SMALL_STEP_BYTES:
            return
        state = slot.foresee(time_ns)
        if state and len(arrivals) == len(happenings) and slot.hears(time_ns, arrivals):
            slot.begin_step(time_ns, arrivals, state)
