"""orb-QFL's ring. Its order is fixed before launch, and each step round it takes the earliest journey.

Few constellations have a ring of neighbours that always see each other. So the order puts each satellite
next to the one that it is linked with longest, and a step may be relayed or wait for a contact.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from flightsw import GROUND, SECOND_NS, Cluster, ContactPlan, InputError, Mission, Node, option, to_ns
from flightsw_plugins.routing.contact_graph import EarliestArrival
from flightsw_plugins.routing.journeys import Journey, Search

_BLOCKED = (
    "The ring cannot close: no path between its satellites opens during the mission. The usual cause is the "
    "Earth: five in one plane at 500 km are 72 degrees apart, and the ray between two passes 812 km "
    "underground. One plane needs 9 satellites at 500 km, or 1,603 km for five. Fly more, higher or longer, "
    'spread them over planes (constellation.walker = "60:5/5/0"), or set links.line_of_sight = false as '
    "orb-QFL assumes. `flightsw contacts` shows who can talk."
)


@dataclass(frozen=True)
class Ring(EarliestArrival):
    """One closed order of satellites, taken from the contact plan, with relays where neighbours are apart."""

    name = "ring"
    order: tuple[str, ...] = option((), "The satellites in ring order. Left out, the contact plan decides.")
    max_latency_s: float = option(
        7200.0,
        "A satellite that the model cannot reach within this time is left out of that lap.",
        gt=0,
        le=1e9,
    )

    def prepare(self, mission: Mission) -> Self:
        if mission.mode.default_router != self.name:
            raise InputError(
                f'routing.protocol = "ring" gives the ground no part, but "{mission.mode.name}" needs '
                'it to hand out and merge models. Use "contact-graph", or training.mode = "orbital".'
            )
        satellites = mission.plan.satellites
        known = set(satellites)
        for name, count in Counter(self.order).items():
            if name not in known or count > 1:
                raise InputError(
                    f"routing.order has {name!r}{' more than once' if count > 1 else ''}. "
                    f"Name each satellite once, from those that fly, such as {satellites[0]!r}."
                )
        wanted = self.order or _by_contact_time(mission.plan)
        order = self._reachable(mission, wanted)
        if len(order) < min(len(wanted), 2):
            raise InputError(_BLOCKED)
        if left_out := sorted(known - set(order)):
            why = "routing.order omits them, or no path" if self.order else "no path"
            mission.notes.append(f"Left out of the ring, because {why} reaches them: {', '.join(left_out)}.")
        return replace(self, order=order)

    def clusters(self, node: Node, deadline_ns: int) -> list[Cluster]:
        return [Cluster(self.order[0], self.order[1:])]

    def after(self, name: str) -> str:
        return self.order[(self.order.index(name) + 1) % len(self.order)]

    def search(self, mission: Mission) -> Search:
        return Search(mission.plan, min(mission.model_bytes, mission.frame_bytes), self.max_hops)

    def journey(self, mission: Mission, source: str, destination: str, at_ns: int) -> Journey | None:
        """That of the first frame of a model that is ready at one time. It waits any time to land."""
        limit_ns = mission.duration_ns if destination == GROUND else at_ns + to_ns(self.max_latency_s)
        limit_ns = min(limit_ns, mission.duration_ns)
        return self.search(mission).earliest(source, destination, at_ns, limit_ns)

    def _reachable(self, mission: Mission, order: tuple[str, ...]) -> tuple[str, ...]:
        """Walks the first lap, and keeps the satellites that a journey reaches, now or in a later lap."""
        kept, holder, now_ns, search = [], None, 0, self.search(mission)
        for name in order:
            if len(order) > 1 and all(each.peer == GROUND for each in mission.plan.contacts(name)):
                continue
            if journey := search.earliest(holder or name, name, now_ns, mission.duration_ns):
                kept.append(name)
                if journey.time_ns - now_ns <= to_ns(self.max_latency_s):
                    holder, now_ns = name, journey.time_ns
        return tuple(kept)


def _by_contact_time(plan: ContactPlan) -> tuple[str, ...]:
    """Starts in the largest group, and always goes on to the satellite linked for the most minutes."""
    linked_ns: dict[str, Counter[str]] = {name: Counter() for name in plan.satellites}
    for name, peers in linked_ns.items():
        for contact in plan.contacts(name):
            peers[contact.peer] += contact.end_ns - contact.start_ns
        del peers[GROUND]
    minute_ns, left = 60 * SECOND_NS, dict.fromkeys(plan.satellites)
    order = [max(_largest_group(linked_ns), key=lambda name: linked_ns[name].total() // minute_ns)]
    while len(left) > 1:
        peers = linked_ns[order[-1]]
        del left[order[-1]]
        # Of equals, the first by name; and so too if it was linked with none of those that are left.
        linked = sorted((name for name in peers if name in left), key=plan.index.__getitem__)
        order.append(max(linked, key=lambda name: -(-peers[name] // minute_ns), default=next(iter(left))))
    return tuple(order)


def _largest_group(peers: dict[str, Counter[str]]) -> list[str]:
    """The most satellites that links join at one time or another."""
    largest: set[str] = set()
    seen: set[str] = set()
    for first in peers:
        group, frontier = set[str](), {first} - seen
        while frontier:
            group |= frontier
            frontier = {peer for name in frontier for peer in peers[name]} - group
        seen |= group
        largest = max(largest, group, key=len)
    return [name for name in peers if name in largest]
