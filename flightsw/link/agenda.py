"""Which links need attention in this step, so that a node's work follows what changed and not what it holds.

A link is active from when it is first touched until it has nothing left to send. An active link is due, or
waits for a time, or waits for its next contact. Links are served in the order in which they became active.
"""

from heapq import heappop, heappush
from itertools import count

from flightsw.link.context import Context
from flightsw.link.link import Link
from flightsw.units import NEVER_NS


class LinkAgenda:
    def __init__(self, node: Context) -> None:
        self._node = node
        self._plan = node.links.plan
        self._ranks: dict[Link, int] = {}
        self._next_rank = count()
        self._due: set[Link] = set()
        self._times_ns: dict[Link, int] = {}
        self._timers: list[tuple[int, int, Link]] = []
        """A heap, in which only the entries that agree with `_times_ns` still count."""
        self._out_of_contact: dict[str, Link] = {}
        self._change_ns = 0

    def touch(self, link: Link) -> None:
        if link not in self._ranks:
            self._ranks[link] = next(self._next_rank)
        self._due.add(link)

    def catch_up(self) -> None:
        """Make due the links whose time or contact has come."""
        name, now_ns, timers = self._node.name, self._node.now_ns, self._timers
        while timers and timers[0][0] <= now_ns:
            time_ns, _, link = heappop(timers)
            if self._times_ns.get(link) == time_ns:
                del self._times_ns[link]
                self._due.add(link)
        if self._out_of_contact and now_ns >= self._change_ns:
            self._change_ns = self._plan.next_change_ns(name, now_ns)
            for peer in self._plan.open(name, now_ns).keys() & self._out_of_contact.keys():
                self._due.add(self._out_of_contact.pop(peer))

    def due(self) -> list[Link]:
        return sorted(self._due, key=self._ranks.__getitem__) if len(self._due) > 1 else list(self._due)

    def put_off(self, link: Link, time_ns: int | None) -> None:
        """Until a time; or with none, until its next contact. One that is `vigilant` stays due besides."""
        if not link.vigilant:
            self._due.remove(link)
        if time_ns is None:
            self._times_ns.pop(link, None)
            self._out_of_contact[link.peer] = link
        elif self._times_ns.get(link) != time_ns:
            self._times_ns[link] = time_ns
            heappush(self._timers, (time_ns, self._ranks[link], link))

    def retire(self, link: Link) -> None:
        self._due.remove(link)
        del self._ranks[link]
        self._times_ns.pop(link, None)
        self._out_of_contact.pop(link.peer, None)

    @property
    def wake_ns(self) -> int:
        timers = self._timers
        while timers and self._times_ns.get(timers[0][2]) != timers[0][0]:
            heappop(timers)
        return timers[0][0] if timers else NEVER_NS
