"""Searches the contact plan for the journeys that arrive first. A message may wait at any satellite.

It is Dijkstra's search with arrival time for distance. A satellite is searched from again if a later journey
reaches it in fewer hops, since both may go on by the same contact: so ties and hop limits are exact. The
ground is never a relay. With time run backwards, the same search finds the last chances to leave.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from flightsw import GROUND, NEVER_NS, SECOND_NS, Contact, ContactPlan

_FIRST_HORIZON_NS = 2 * SECOND_NS
_HORIZON_GROWTH = 6


class Journey(NamedTuple):
    time_ns: int
    hops: int
    end: str
    contacts: tuple[Contact, ...]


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
            for journey in self.spread(source, at_ns, at_ns + span_ns):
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
        plan = self.plan

        def contacts(name: str) -> Iterable[Contact]:
            steady = plan.next_change_ns(name, at_ns) > until_ns
            return plan.open(name, at_ns).values() if steady else plan.contacts(name, at_ns, until_ns)

        return self._search(contacts, source, at_ns, until_ns)

    def last_departures_ns(self, destination: str, at_ns: int, until_ns: int) -> Iterator[tuple[str, int]]:
        """For each node, the last moment in a span of time at which a message can leave it and arrive."""

        def mirrored(name: str) -> Iterable[Contact]:
            return (
                each._replace(start_ns=-each.end_ns, end_ns=-each.start_ns, send_bps=each.receive_bps)
                for each in self.plan.contacts(name, at_ns, until_ns)
            )

        return ((each.end, -each.time_ns) for each in self._search(mirrored, destination, -until_ns, -at_ns))

    def _search(
        self, contacts: Callable[[str], Iterable[Contact]], source: str, at_ns: int, until_ns: int
    ) -> Iterator[Journey]:
        size_bytes, avoid, booked_until_ns = self.size_bytes, self.avoid, self.booked_until_ns
        queue: list[tuple[int, int, str, tuple[Contact, ...]]] = [(at_ns, 0, source, ())]
        fewest_hops: dict[str, int] = {}
        queued: dict[str, tuple[int, int]] = {}
        while queue:
            time_ns, hops, name, route = heappop(queue)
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
                in_time = arrival_ns < contact.end_ns and arrival_ns <= until_ns
                if in_time and (arrival_ns < rival_ns or hops < rival_hops):
                    queued[peer] = arrival_ns, hops
                    heappush(queue, (arrival_ns, hops, peer, (*route, contact)))


def _horizons_ns(longest_ns: int) -> Iterator[int]:
    """Most journeys are short, and a short search reads little of a long plan."""
    span_ns = _FIRST_HORIZON_NS
    while span_ns < longest_ns:
        yield span_ns
        span_ns *= _HORIZON_GROWTH
    yield longest_ns
