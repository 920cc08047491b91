"""Searches the contact plan for the journeys that arrive first. A message may wait at any satellite.

It is Dijkstra's search with arrival time for distance. A satellite is searched from again if a later journey
reaches it in fewer hops, since both may go on by the same contact: so ties and hop limits are exact. The
ground is never a relay. With time run backwards, the same search finds the last chances to leave.

The search for one destination is led towards it, as A* is, by the least delay from each satellite near it.
That changes no answer, and about the square root of a large constellation is searched, not most of it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import isqrt
from typing import NamedTuple

from flightsw import GROUND, NEVER_NS, SECOND_NS, Contact, ContactPlan

_FIRST_HORIZON_NS = 2 * SECOND_NS
_HORIZON_GROWTH = 6


class Journey(NamedTuple):
    time_ns: int
    hops: int
    end: str
    contacts: tuple[Contact, ...]


class _LeastDelays(NamedTuple):
    """No journey to the destination takes less: from each node near it, and from any other."""

    near_ns: Mapping[str, int] = {}
    other_ns: int = 0


_Contacts = Callable[[str], Iterable[Contact]]
_UNLED = _LeastDelays()


@dataclass(frozen=True)
class Search:
    plan: ContactPlan
    size_bytes: int
    max_hops: int
    avoid: frozenset[tuple[str, str]] = frozenset()
    booked_until_ns: Mapping[tuple[int, str], int] = field(default_factory=dict)
    """For a window and the end that receives, when what is booked on it will have been sent."""

    def earliest(self, source: str, destination: str, at_ns: int, until_ns: int) -> Journey | None:
        """The first to arrive, and of those the one with fewest hops."""
        if source != destination and self.plan.next_change_ns(destination, at_ns) == NEVER_NS:
            return None
        for span_ns in _horizons_ns(until_ns - at_ns):
            contacts = self._contacts(at_ns, at_ns + span_ns)
            least = self._least_delays(contacts, source, destination)
            for journey in self._search(contacts, source, at_ns, at_ns + span_ns, least):
                if journey.end == destination:
                    return journey
        return None

    def last_departure_ns(self, source: str, destination: str, at_ns: int, until_ns: int) -> int | None:
        for span_ns in _horizons_ns(until_ns - at_ns):
            for name, departure_ns in self.last_departures_ns(destination, until_ns - span_ns, until_ns):
                if name == source:
                    return departure_ns
        return None

    def spread(self, source: str, at_ns: int, until_ns: int) -> Iterator[Journey]:
        """The best journey to each node that can be reached in a span of time, soonest first."""
        return self._search(self._contacts(at_ns, until_ns), source, at_ns, until_ns)

    def last_departures_ns(self, destination: str, at_ns: int, until_ns: int) -> Iterator[tuple[str, int]]:
        """For each node, the last moment in a span of time at which a message can leave it and arrive."""

        def mirrored(name: str) -> Iterable[Contact]:
            return (
                each._replace(start_ns=-each.end_ns, end_ns=-each.start_ns, send_bps=each.receive_bps)
                for each in self.plan.contacts(name, at_ns, until_ns)
            )

        return ((each.end, -each.time_ns) for each in self._search(mirrored, destination, -until_ns, -at_ns))

    def _contacts(self, at_ns: int, until_ns: int) -> _Contacts:
        plan = self.plan

        def contacts(name: str) -> Iterable[Contact]:
            steady = plan.next_change_ns(name, at_ns) > until_ns
            return plan.open(name, at_ns).values() if steady else plan.contacts(name, at_ns, until_ns)

        return contacts

    def _least_delays(self, contacts: _Contacts, source: str, destination: str) -> _LeastDelays:
        """Outwards from the destination, as if every contact were open and free."""
        near_ns: dict[str, int] = {}
        queue, most, bit_ns = [(0, destination)], isqrt(len(self.plan.names)), 8 * self.size_bytes * SECOND_NS
        while queue:
            delay_ns, name = heappop(queue)
            if name in near_ns:
                continue
            if name == source or len(near_ns) >= most:
                return _LeastDelays(near_ns, delay_ns)
            near_ns[name] = delay_ns
            for each in contacts(name) if name != GROUND or name == destination else ():
                if each.peer not in near_ns:
                    heappush(queue, (delay_ns + int(bit_ns / each.receive_bps) + each.light_ns, each.peer))
        return _LeastDelays(near_ns, NEVER_NS)

    def _search(
        self, contacts: _Contacts, source: str, at_ns: int, until_ns: int, least: _LeastDelays = _UNLED
    ) -> Iterator[Journey]:
        size_bytes, avoid, booked_until_ns = self.size_bytes, self.avoid, self.booked_until_ns
        near_ns, other_ns = least
        # By the soonest that it could end. Of two that tie, the first is the one that was a hop back first.
        queue: list[tuple[int, int, int, str, int, str, tuple[Contact, ...]]] = [
            (0, at_ns, 0, source, 0, "", ())
        ]
        fewest_hops: dict[str, int] = {}
        queued: dict[str, tuple[int, int]] = {}
        while queue:
            _, time_ns, hops, name, _, _, route = heappop(queue)
            if name not in fewest_hops:
                yield Journey(time_ns, hops, name, route)
            elif fewest_hops[name] <= hops:
                continue
            fewest_hops[name] = hops
            hops += 1
            if hops > self.max_hops or (route and name == GROUND):
                continue
            for contact in contacts(name):
                peer = contact.peer
                if fewest_hops.get(peer, NEVER_NS) <= hops or (avoid and (name, peer) in avoid):
                    continue
                free_ns = booked_until_ns.get((contact.window, peer), contact.start_ns)
                arrival_ns = max(time_ns, free_ns) + contact.delay_ns(size_bytes)
                rival_ns, rival_hops = queued.get(peer, (NEVER_NS, 0))
                soonest_ns = arrival_ns + near_ns.get(peer, other_ns)
                in_time = arrival_ns < contact.end_ns and soonest_ns <= until_ns
                if in_time and (arrival_ns <= rival_ns or hops < rival_hops):
                    queued[peer] = arrival_ns, hops
                    heappush(queue, (soonest_ns, arrival_ns, hops, peer, time_ns, name, (*route, contact)))


def _horizons_ns(longest_ns: int) -> Iterator[int]:
    """Most journeys are short, and a short search reads little of a long plan."""
    span_ns = _FIRST_HORIZON_NS
    while span_ns < longest_ns:
        yield span_ns
        span_ns *= _HORIZON_GROWTH
    yield longest_ns
