"""sat-QFL's roles. A satellite that a gateway sees is primary; the others join the nearest primary.

Routes are the fewest hops over the links that are open now. A message with no such route is held.
"""

from dataclasses import dataclass
from typing import Self

from flightsw import GROUND, Cluster, Contact, ContactPlan, Mission, Node, Parcel, Router, option, to_ns


@dataclass(frozen=True)
class PrimarySecondary(Router):
    """Clusters round the satellites that the ground sees, and shortest paths over the links open now."""

    name = "primary-secondary"
    max_hops: int = option(3, "The most hops from a secondary to its primary.", ge=0, le=1000)
    max_latency_s: float = option(60.0, "The longest that a model may take over those hops.", gt=0, le=1e9)

    def prepare(self, mission: Mission) -> Self:
        windows = mission.plan.windows
        rates_bps = windows["forward_bps"][(windows["a"] > 0) & (windows["b"] > 0)]
        if len(rates_bps) and (hop_s := 8 * mission.model_bytes / rates_bps.max()) > self.max_latency_s:
            mission.notes.append(
                f"Only primaries take part, since a model takes {hop_s:,.0f} s over one crosslink. For "
                "secondaries too, raise routing.max_latency_s past that."
            )
        return self

    def clusters(self, node: Node, deadline_ns: int) -> list[Cluster]:
        size_bytes, limit_ns = node.mission.model_bytes, to_ns(self.max_latency_s)
        plan, now_ns, first_bytes = node.plan, node.now_ns, min(size_bytes, node.mission.frame_bytes)
        passes = plan.open(GROUND, now_ns).values()
        members: dict[str, list[str]] = {
            each.peer: [] for each in passes if _lasts(each, now_ns, first_bytes)
        }
        frontier = {primary: (0, primary) for primary in members}
        reached = {GROUND, *members}
        for _ in range(self.max_hops):
            offers: dict[str, tuple[int, str]] = {}
            for satellite, (latency_ns, primary) in frontier.items():
                for peer, contact in plan.open(satellite, now_ns).items():
                    if peer not in reached and _lasts(contact, now_ns, first_bytes):
                        offer = (latency_ns + contact.delay_ns(size_bytes), primary)
                        if offer[0] <= limit_ns:
                            offers[peer] = min(offer, offers.get(peer, offer))
            for satellite, (_, primary) in sorted(offers.items()):
                members[primary].append(satellite)
            reached.update(offers)
            frontier = offers
        return [Cluster(primary, tuple(members[primary])) for primary in sorted(members)]

    def next_hop(self, node: Node, parcel: Parcel) -> str | None:
        search = _PathSearch(
            node.plan, node.now_ns, min(parcel.size_bytes, node.mission.frame_bytes), parcel.avoid
        )
        # A route may be longer than a cluster's, to get round a link that has closed.
        max_hops = 2 * self.max_hops + 1
        # The ground has many neighbours, so a search from it starts at the other end.
        if node.name == GROUND:
            path = search.way_towards(parcel.destination, GROUND, max_hops)
            return path[-2] if path else None
        path = search.way_towards(node.name, parcel.destination, max_hops)
        return path[1] if path else None


@dataclass(slots=True)
class _PathSearch:
    """Breadth first from both ends, so that a long path does not have the whole constellation searched."""

    plan: ContactPlan
    now_ns: int
    size_bytes: int
    avoid: frozenset[tuple[str, str]]

    def way_towards(self, start: str, goal: str, max_hops: int) -> tuple[str, ...]:
        """The first hops of a shortest path, or all of them if the goal is the ground. Empty if none."""
        paths: list[tuple[str, ...]] = [(start,)]
        # The two sides have not met, so one set serves both. The ground is never a relay.
        ends, reached = {goal}, {start, goal, GROUND}
        for _ in range(max_hops):
            for path in paths:
                for peer, contact in self.plan.open(path[-1], self.now_ns).items():
                    if peer in ends and self._may_use(path[-1], contact):
                        return (*path, peer)
            if goal == GROUND or len(paths) <= len(ends):
                paths = self._onwards(paths, reached)
            else:
                ends = self._backwards(ends, reached)
            if not (paths and ends):
                break
        return ()

    def _onwards(self, paths: list[tuple[str, ...]], reached: set[str]) -> list[tuple[str, ...]]:
        longer = []
        for path in paths:
            for peer, contact in self.plan.open(path[-1], self.now_ns).items():
                if peer not in reached and self._may_use(path[-1], contact):
                    reached.add(peer)
                    longer.append((*path, peer))
        return longer

    def _backwards(self, ends: set[str], reached: set[str]) -> set[str]:
        plan, now_ns = self.plan, self.now_ns
        earlier = {
            peer
            for end in ends
            for peer in plan.open(end, now_ns)
            if peer not in reached and self._may_use(peer, plan.open(peer, now_ns)[end])
        }
        reached |= earlier
        return earlier

    def _may_use(self, sender: str, contact: Contact) -> bool:
        return (sender, contact.peer) not in self.avoid and _lasts(contact, self.now_ns, self.size_bytes)


def _lasts(contact: Contact, now_ns: int, size_bytes: int) -> bool:
    """Whether it stays open long enough to carry that much. One frame of a message is enough to start."""
    return now_ns + contact.delay_ns(size_bytes) < contact.end_ns
