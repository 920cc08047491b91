"""When the route of each message in custody is next chosen.

A new message is routed in the step that brings it. After that, messages are reviewed together, at the
earliest time that any of them asked for; but for those that are set aside, each until a time of its own.
"""

from heapq import heappop, heappush
from itertools import count

from flightsw.link.link import Outgoing
from flightsw.units import NEVER_NS, SECOND_NS

_FIRST_RETRY_NS = 5 * SECOND_NS
_LAST_RETRY_NS = 160 * SECOND_NS


class Reviews:
    def __init__(self) -> None:
        self.retry_ns = _FIRST_RETRY_NS
        """How long a message with no hop waits. It doubles with each review."""
        self._ranks: dict[Outgoing, int] = {}
        self._next_rank = count()
        self._new: list[Outgoing] = []
        self._together: set[Outgoing] = set()
        self._review_ns = NEVER_NS
        self._aside: dict[int, Outgoing] = {}
        """By rank."""
        self._timers: list[tuple[int, int]] = []
        """A heap of times and ranks. Those of messages that have left no longer count."""

    def __len__(self) -> int:
        return len(self._ranks)

    def __contains__(self, outgoing: Outgoing) -> bool:
        return outgoing in self._ranks

    def add(self, outgoing: Outgoing) -> None:
        self._ranks[outgoing] = next(self._next_rank)
        self._together.add(outgoing)
        self._new.append(outgoing)

    def remove(self, outgoing: Outgoing) -> None:
        self._aside.pop(self._ranks.pop(outgoing), None)
        self._leave(outgoing)
        if not self._ranks:
            self.retry_ns = _FIRST_RETRY_NS

    def review_by(self, time_ns: int) -> None:
        self._review_ns = min(self._review_ns, time_ns)

    def review_all(self) -> None:
        self._together, self._aside, self._timers, self._review_ns = set(self._ranks), {}, [], 0

    def set_aside(self, outgoing: Outgoing, until_ns: int) -> None:
        self._leave(outgoing)
        self._aside[rank := self._ranks[outgoing]] = outgoing
        heappush(self._timers, (until_ns, rank))

    def is_due(self, now_ns: int) -> bool:
        return now_ns >= self._review_ns

    def take_due(self, now_ns: int) -> list[Outgoing]:
        """The messages to route now, oldest first."""
        due, self._new = self._new, []
        while self._timers and self._timers[0][0] <= now_ns:
            if outgoing := self._aside.pop(heappop(self._timers)[1], None):
                due.append(outgoing)
                self._together.add(outgoing)
        if now_ns >= self._review_ns:
            self._review_ns, self.retry_ns = NEVER_NS, min(2 * self.retry_ns, _LAST_RETRY_NS)
            due = list(self._together)
        return sorted(filter(self._ranks.__contains__, due), key=self._ranks.__getitem__) if due else due

    @property
    def wake_ns(self) -> int:
        timers, review_ns = self._timers, self._review_ns if self._together else NEVER_NS
        while timers and timers[0][1] not in self._aside:
            heappop(timers)
        return min(review_ns, timers[0][0]) if timers else review_ns

    def _leave(self, outgoing: Outgoing) -> None:
        self._together.discard(outgoing)
        if not self._together:
            self._review_ns = NEVER_NS
