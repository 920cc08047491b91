"""When the route of each message in custody is next chosen.

A new message is routed in the step that brings it. After that, messages are reviewed together, at the
earliest time that any of them asked for; but for those that are set aside, each until a time of its own.
"""

from heapq import heapify, heappop, heappush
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
        self._aside: list[tuple[int, int, Outgoing]] = []
        """A heap. A message seldom leaves custody while it is here."""

    def __len__(self) -> int:
        return len(self._ranks)

    def __contains__(self, outgoing: Outgoing) -> bool:
        return outgoing in self._ranks

    def add(self, outgoing: Outgoing) -> None:
        self._ranks[outgoing] = next(self._next_rank)
        self._together.add(outgoing)
        self._new.append(outgoing)

    def remove(self, outgoing: Outgoing) -> None:
        del self._ranks[outgoing]
        if outgoing not in self._together:
            self._aside = [each for each in self._aside if each[2] is not outgoing]
            heapify(self._aside)
        self._leave(outgoing)
        if not self._ranks:
            self.retry_ns = _FIRST_RETRY_NS

    def review_by(self, time_ns: int) -> None:
        self._review_ns = min(self._review_ns, time_ns)

    def review_all(self) -> None:
        self._together, self._aside, self._review_ns = set(self._ranks), [], 0

    def set_aside(self, outgoing: Outgoing, until_ns: int) -> None:
        self._leave(outgoing)
        heappush(self._aside, (until_ns, self._ranks[outgoing], outgoing))

    def is_due(self, now_ns: int) -> bool:
        return now_ns >= self._review_ns

    def take_due(self, now_ns: int) -> list[Outgoing]:
        """The messages to route now, oldest first."""
        due, self._new = self._new, []
        while self._aside and self._aside[0][0] <= now_ns:
            due.append(outgoing := heappop(self._aside)[2])
            self._together.add(outgoing)
        if now_ns >= self._review_ns:
            self._review_ns, self.retry_ns = NEVER_NS, min(2 * self.retry_ns, _LAST_RETRY_NS)
            due = list(self._together)
        return sorted(filter(self._ranks.__contains__, due), key=self._ranks.__getitem__) if due else due

    @property
    def wake_ns(self) -> int:
        review_ns = self._review_ns if self._together else NEVER_NS
        return min(review_ns, self._aside[0][0]) if self._aside else review_ns

    def _leave(self, outgoing: Outgoing) -> None:
        self._together.discard(outgoing)
        if not self._together:
            self._review_ns = NEVER_NS
