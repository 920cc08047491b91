"""Contact graph routing: each message takes the journey that arrives first, over contacts still to come.

A node books the air time of every journey that it picks, so its own later messages see what is left of each
contact. It knows nothing of what other nodes have booked. A relay plans afresh, by the contact plan alone:
two that each saw only their own links as busy would pass a message back and forth.
"""

from dataclasses import dataclass

from flightsw import GROUND, Cluster, Contact, Node, Parcel, Router, option, to_ns
from flightsw_plugins.routing.journeys import Search


@dataclass(frozen=True)
class EarliestArrival(Router):
    """The forwarding that `contact-graph` and `ring` share."""

    max_hops: int = option(32, "The most hops in a journey.", ge=1, le=1000)

    def next_hop(self, node: Node, parcel: Parcel) -> str | None:
        # The first contacts of journeys that have yet to start. Asking again must not book twice.
        waiting: dict[object, Contact] = node.memory.setdefault("waiting", {})
        first = waiting.get(parcel.id)
        if first and first.start_ns > node.now_ns and (node.name, first.peer) not in parcel.avoid:
            return first.peer
        booked = node.memory.setdefault("booked", {})
        booked_until_ns = {} if parcel.hops else booked
        until_ns, frame_bytes = min(parcel.expires_ns, node.mission.duration_ns), node.mission.frame_bytes
        # A message that no contact has room for starts where a frame fits, and resumes in later contacts.
        for size_bytes in dict.fromkeys((parcel.size_bytes, min(parcel.size_bytes, frame_bytes))):
            search = Search(node.plan, size_bytes, self.max_hops - parcel.hops, parcel.avoid, booked_until_ns)
            if journey := search.earliest(node.name, parcel.destination, node.now_ns, until_ns):
                if parcel.id is not None:
                    _book(node, parcel, journey.contacts)
                return journey.contacts[0].peer
        return None

    def settled_until_ns(self, node: Node, parcel: Parcel) -> int:
        first: Contact | None = node.memory.get("waiting", {}).get(parcel.id)
        return first.start_ns if first and (node.name, first.peer) not in parcel.avoid else 0


@dataclass(frozen=True)
class ContactGraph(EarliestArrival):
    """Earliest arrival over future contacts. Everyone takes part who can get the model and answer in time."""

    name = "contact-graph"
    max_latency_s: float = option(
        60.0,
        "A satellite that the model reaches this long after its primary leads a cluster itself.",
        gt=0,
        le=1e9,
    )

    def clusters(self, node: Node, deadline_ns: int) -> list[Cluster]:
        now_ns, deadline_ns = node.now_ns, min(deadline_ns, node.mission.duration_ns)
        search = Search(node.plan, min(node.mission.model_bytes, node.mission.frame_bytes), self.max_hops)
        departures_ns = dict(search.last_departures_ns(GROUND, now_ns, deadline_ns))
        members: dict[str, list[str]] = {}
        primaries: dict[str, tuple[str, int]] = {}
        for arrival_ns, hops, name, contacts in search.spread(GROUND, now_ns, deadline_ns):
            if name == GROUND or arrival_ns >= departures_ns.get(name, 0):
                continue
            primary, cutoff_ns = primaries.get(contacts[-2].peer if hops > 1 else GROUND, (GROUND, 0))
            if arrival_ns <= cutoff_ns:
                members[primary].append(name)
            else:
                primary, cutoff_ns, members[name] = name, arrival_ns + to_ns(self.max_latency_s), []
            primaries[name] = primary, cutoff_ns
        return [Cluster(primary, tuple(members[primary])) for primary in sorted(members)]


def _book(node: Node, parcel: Parcel, contacts: tuple[Contact, ...]) -> None:
    now_ns, memory = node.now_ns, node.memory
    if memory.get("pruned_ns") != now_ns:
        memory["pruned_ns"] = now_ns
        memory["booked"] = {key: until_ns for key, until_ns in memory["booked"].items() if until_ns > now_ns}
        memory["waiting"] = {
            key: first for key, first in memory["waiting"].items() if first.start_ns > now_ns
        }
    memory["waiting"][parcel.id] = contacts[0]
    for contact in contacts:
        key = contact.window, contact.peer
        start_ns = max(now_ns, memory["booked"].get(key, contact.start_ns))
        memory["booked"][key] = start_ns + contact.delay_ns(parcel.size_bytes) - contact.light_ns
