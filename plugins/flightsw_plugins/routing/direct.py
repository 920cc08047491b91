"""No relaying: a satellite talks only to the ground, in its own passes."""

from dataclasses import dataclass

from flightsw import GROUND, NEVER_NS, Cluster, Node, Parcel, Router


@dataclass(frozen=True)
class Direct(Router):
    """Every satellite with a pass before the deadline takes part alone, and messages wait for that pass."""

    name = "direct"
    relays = False

    def clusters(self, node: Node, deadline_ns: int) -> list[Cluster]:
        size_bytes = min(node.mission.model_bytes, node.mission.frame_bytes)
        names = {
            each.peer
            for each in node.plan.contacts(GROUND, node.now_ns, deadline_ns)
            if max(node.now_ns, each.start_ns) + 2 * each.delay_ns(size_bytes) < min(each.end_ns, deadline_ns)
        }
        return [Cluster(name) for name in sorted(names)]

    def next_hop(self, node: Node, parcel: Parcel) -> str | None:
        usable = parcel.destination in node.plan.open(node.name, node.now_ns)
        return parcel.destination if usable and (node.name, parcel.destination) not in parcel.avoid else None

    def settled_until_ns(self, node: Node, parcel: Parcel) -> int:
        contact = node.plan.next_contact(node.name, parcel.destination, node.now_ns)
        return contact.start_ns if contact else NEVER_NS
