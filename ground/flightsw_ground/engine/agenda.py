"""The nodes' turns, by time and then by node. A turn is all that happens to one node at one moment."""

import heapq
from bisect import insort
from collections.abc import Sequence
from operator import itemgetter

from flightsw import NEVER_NS
from flightsw_ground.engine.node_slot import Happening, NodeSlot

HORIZON_NS = 20_000_000
"""How far ahead turns come into view: light crosses the longest link of a low orbit in about this time."""

time_of = itemgetter(0)


class Agenda:
    """An entry that is no longer its node's next turn, when it comes up, is skipped."""

    def __init__(self, slots: Sequence[NodeSlot], duration_ns: int) -> None:
        self.in_view: list[NodeSlot] = []
        """Nodes whose next turn may have come within the horizon, for whoever looks ahead to take."""
        self.horizon_ns = 0
        self._slots = slots
        self._duration_ns = duration_ns
        self._soon: list[tuple[int, int]] = []
        self._later: list[tuple[int, int]] = []

    @property
    def next_ns(self) -> int:
        for turns in (self._soon, self._later):
            while turns:
                time_ns, index = turns[0]
                if self._slots[index].next_ns == time_ns:
                    return time_ns
                heapq.heappop(turns)
        return NEVER_NS

    def take(self, now_ns: int) -> tuple[NodeSlot, list[Happening]]:
        """The turn at `next_ns`, with what reaches the node then, in the order in which it was posted."""
        soon, later = self._soon, self._later
        self.horizon_ns = horizon_ns = min(now_ns + HORIZON_NS, self._duration_ns + 1)
        while later and later[0][0] < horizon_ns:
            heapq.heappush(soon, turn := heapq.heappop(later))
            self.in_view.append(self._slots[turn[1]])
        slot = self._slots[heapq.heappop(soon)[1]]
        happenings = slot.happenings_at(now_ns)
        del slot.happenings[: len(happenings)]
        return slot, happenings

    def post(self, slot: NodeSlot, time_ns: int, happening: Happening) -> None:
        insort(slot.happenings, (time_ns, happening), key=time_of)
        self._enter(slot, time_ns)

    def wake(self, slot: NodeSlot, wake_ns: int) -> None:
        if wake_ns != slot.wake_ns:
            slot.wake_ns = wake_ns
            self._enter(slot, wake_ns)

    def _enter(self, slot: NodeSlot, time_ns: int) -> None:
        if time_ns < self.horizon_ns:
            heapq.heappush(self._soon, (time_ns, slot.index))
            self.in_view.append(slot)
        elif time_ns <= self._duration_ns:
            heapq.heappush(self._later, (time_ns, slot.index))
