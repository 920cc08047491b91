"""Custody: every bundle that this node must pass on stays in its store until the next hop has it.

The router picks each bundle's hop, and the bundle queues on that link. The choice is reviewed when this
node's contacts change, when a link is paused or resumes, and now and then while a bundle has no hop. A
bundle that moves to another link may arrive twice, if only its acknowledgement was lost; its destination
discards the repeat.
"""

from collections.abc import Callable, Iterator

from flightsw.errors import BrokenContract
from flightsw.executive.core import Core
from flightsw.link.bundles import MILLISECOND_NS, Bundle, to_ms
from flightsw.link.link import Held, Link
from flightsw.messages import Carriage
from flightsw.protocols import Parcel
from flightsw.units import NEVER_NS, SECOND_NS

OUTBOX = "out/"
_MOST_KEYS_MISSED = 4
_FIRST_RETRY_NS = 5 * SECOND_NS
_LAST_RETRY_NS = 160 * SECOND_NS


class Custody:
    def __init__(self, core: Core, next_hop: Callable[[Parcel], str | None]) -> None:
        self._core = core
        self._plan = core.mission.plan
        self._next_hop = next_hop
        self._links: dict[str, Link] = {}
        self._active: dict[str, Link] = {}
        self._paused: dict[str, Link] = {}
        self._held: dict[Held, None] = {}
        self._unrouted: list[Held] = []
        self._review_ns = NEVER_NS
        self._retry_ns = _FIRST_RETRY_NS
        for key in core.store.numbered(OUTBOX):
            self._hold(Held(Bundle.decode(core.store[key]), key))

    def link(self, peer: str) -> Link:
        if peer not in self._links:
            self._links[peer] = Link(self._core, peer)
        return self._links[peer]

    def __len__(self) -> int:
        return len(self._held)

    def accept(self, bundle: Bundle, ready_ns: int = 0) -> None:
        """Take a bundle to pass on, or drop it with a reason."""
        core = self._core
        if bundle.hops >= core.mission.settings.routing.hop_limit:
            core.drop(bundle, "hop limit")
        elif bundle.carriage is Carriage.LINK:
            self._hold(Held(bundle, None, ready_ns))
        elif key := core.enqueue(OUTBOX, bundle, len(self._held)):
            self._hold(Held(bundle, key, ready_ns))

    def hear(self, peer: str, burst: bytes) -> Iterator[Bundle]:
        """The bundles in a burst that are for this node. It takes custody of the others."""
        core, link = self._core, self.link(peer)
        self._active[peer] = link
        for bundle in link.hear(burst):
            bundle.hops += 1
            if bundle.models:
                core.event("model_hop", peer=peer, size_bytes=bundle.size_bytes, updates=len(bundle.updates))
            if bundle.destination == core.index:
                yield bundle
            else:
                self.accept(bundle)
        while link.delivered:
            self._release(link.delivered.pop())
        if link.keys_missed >= _MOST_KEYS_MISSED:
            link.keys_missed = 0
            self.pause_for_key(link, "the far end did not have the keys that were made")

    def likely_hop(self, destination: str) -> str | None:
        size_bytes = self._core.mission.model_bytes
        return self._next_hop(Parcel(self._core.name, destination, size_bytes, 0, NEVER_NS, frozenset()))

    def pause_for_key(self, link: Link, reason: str) -> None:
        self._core.event("link_keyless", peer=link.peer, reason=reason)
        link.keyless.begin(self._core.now_ns)
        self._paused[link.peer] = link
        self._review_ns = 0

    def dispatch(self) -> list[Link]:
        """Route and seal what can be. Returns the open links on which bundles wait for key."""
        now_ns = self._core.now_ns
        for link in self._active.values():
            if link.check_silence():
                self._core.event("link_silent", peer=link.peer)
                self._core.count("links_fell_silent")
                self._paused[link.peer] = link
                self._review_ns = 0
        if now_ns >= self._review_ns:
            self._review_ns = NEVER_NS
            self._paused = {
                peer: link
                for peer, link in self._paused.items()
                if link.paused_until_ns(Carriage.SEALED) > now_ns
            }
            self._unrouted = list(self._held)
            self._retry_ns = min(2 * self._retry_ns, _LAST_RETRY_NS)
        unrouted, self._unrouted = self._unrouted, []
        for held in unrouted:
            self._route(held)
        starved = []
        for link in self._active.values():
            if link.waiting and link.peer in self._plan.open(self._core.name, now_ns):
                link.seal_waiting()
                if link.waiting and link.paused_until_ns(Carriage.SEALED) <= now_ns:
                    starved.append(link)
        return starved

    def transmit(self) -> tuple[list[tuple[int, list[bytes]]], int]:
        """The frames for each contact window, and when custody next needs to run."""
        bursts = []
        wake_ns = self._review_ns if self._held else NEVER_NS
        for peer, link in list(self._active.items()):
            contact = self._plan.open(self._core.name, self._core.now_ns).get(peer)
            if contact and (frames := link.speak(contact)):
                bursts.append((contact.window, frames))
            if link.idle:
                link.answer_due_ns = NEVER_NS
                del self._active[peer]
            wake_ns = min(wake_ns, link.answer_due_ns)
        return bursts, wake_ns

    def _hold(self, held: Held) -> None:
        self._held[held] = None
        self._unrouted.append(held)

    def _release(self, held: Held) -> None:
        if held.link is not None:
            held.link.withdraw(held)
        if held.key is not None:
            del self._core.store[held.key]
        del self._held[held]
        if not self._held:
            self._review_ns, self._retry_ns = NEVER_NS, _FIRST_RETRY_NS

    def _route(self, held: Held) -> None:
        core, bundle, now_ns = self._core, held.bundle, self._core.now_ns
        if bundle.expires_ns <= now_ns:
            core.drop(bundle, "late")
            if bundle.carriage is Carriage.LINK:
                core.count("discussions_late")
            self._release(held)
            return
        reviews_ns = [self._review_ns, bundle.expires_ns, self._plan.next_change_ns(core.name, now_ns)]
        if held.ready_ns > now_ns:
            reviews_ns.append(held.ready_ns)
        elif held.link is None or not self._reaches(held.link.peer, bundle.carriage):
            self._choose_link(held)
            if held.link is None:
                reviews_ns.append(now_ns + self._retry_ns)
            reviews_ns += [until_ms * MILLISECOND_NS for _, _, until_ms in bundle.avoid]
        self._review_ns = min(reviews_ns)

    def _reaches(self, peer: str, carriage: Carriage) -> bool:
        now_ns = self._core.now_ns
        is_open = peer in self._plan.open(self._core.name, now_ns)
        return is_open and self.link(peer).paused_until_ns(carriage) <= now_ns

    def _choose_link(self, held: Held) -> None:
        """Move a bundle to the router's choice. With no choice, a transfer that has begun is kept."""
        core, bundle, names = self._core, held.bundle, self._plan.names
        if bundle.avoid or self._paused:
            own = [
                (core.index, link.peer_index, to_ms(link.paused_until_ns(bundle.carriage)))
                for link in self._paused.values()
            ]
            others = [entry for entry in bundle.avoid if entry[0] != core.index]
            bundle.avoid = [entry for entry in others + own if entry[2] * MILLISECOND_NS > core.now_ns]
        source, destination = names[bundle.source], names[bundle.destination]
        peer: str | None = destination
        # Commands and telemetry need no router while their destination is in sight, so they outlive its bugs.
        in_sight = bundle.carriage is Carriage.SERVICE and self._reaches(destination, bundle.carriage)
        if bundle.carriage is not Carriage.LINK and not in_sight:
            avoid = frozenset((names[x], names[y]) for a, b, _ in bundle.avoid for x, y in ((a, b), (b, a)))
            identity = (bundle.source, bundle.destination, bundle.sequence)
            parcel = Parcel(
                source, destination, bundle.size_bytes, bundle.hops, bundle.expires_ns, avoid, identity
            )
            with core.meter("router"):
                peer = self._next_hop(parcel)
        if held.link is not None and peer != held.link.peer and not (peer is None and held.number):
            held.link.withdraw(held)
        if held.link is None and peer is not None:
            if peer not in core.provision.secrets:
                raise BrokenContract(f"router chose {peer!r}, with which {core.name} never has a contact")
            held.link = self._active[peer] = self.link(peer)
            held.link.waiting.append(held)
