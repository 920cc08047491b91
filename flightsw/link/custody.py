"""Custody: every message that this node must pass on stays in its store until the next hop has it.

The router picks each message's hop, and the message queues on that link. The choice is reviewed when this
node's contacts change, when a link is paused or resumes, and now and then while a message has no hop. One
that is crossing an open link is set aside until that closes, and so is one for as long as its router says
that the answer is settled.

A message carries the paused links that it has met, and stays off them. A way round may take longer than the
pause, so the pause's clock stops from the choice of each hop until the message has crossed it.

A message that moves to another link becomes two, if only its acknowledgement was lost. Copies must not
multiply, yet they must not all stop each other, and a message may need to come back through a relay. So
copies are ranked by their trails, compared as bytes: each hop adds a byte, which is lower for a second try
than for the first. A relay takes a message again only if it outranks the one that it took. A copy therefore
ends where the original has been, and the best is never stopped. The destination discards any repeat.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from flightsw.contracts import Parcel
from flightsw.link import events
from flightsw.link.agenda import LinkAgenda
from flightsw.link.context import Context, Dispatcher
from flightsw.link.health import LONGEST_SILENCE_NS
from flightsw.link.link import Link, Outgoing
from flightsw.link.message import MILLISECOND_NS, Delivery, PackedMessage, to_ms
from flightsw.link.queues import Queue
from flightsw.link.reviews import Reviews
from flightsw.link.waits import Waits
from flightsw.plan import GROUND

OUTBOX = "out/"
_MOST_KEYS_MISSED = 4
_TRAILS_KEPT = 1024


class Custody:
    def __init__(self, node: Context, dispatcher: Dispatcher) -> None:
        self._node = node
        self._plan = node.links.plan
        self._dispatcher = dispatcher
        self._links: dict[str, Link] = {}
        self._agenda = LinkAgenda(node)
        self._paused: dict[str, Link] = {}
        self._outbox = Queue(node, OUTBOX)
        self._reviews = Reviews()
        self._waits = Waits()
        self._by_id: dict[object, Outgoing] = {}
        self._own: Counter[tuple[int, int]] = Counter()
        """How many of this node's own messages it holds, by destination and type."""
        self._trails: dict[object, bytes] = {}
        for key, message in self._outbox.restore():
            self._hold(message, key)

    def link(self, peer: str) -> Link:
        if peer not in self._links:
            self._links[peer] = Link(self._node, peer)
        return self._links[peer]

    def __len__(self) -> int:
        return len(self._reviews)

    def holds(self, destination: int, type_id: int) -> bool:
        return self._own[destination, type_id] > 0

    def waits(self) -> Iterator[tuple[PackedMessage, str | None, str]]:
        """Each sealed message whose wait has changed since the last call, with its peer and any obstacle."""
        return self._waits.take_changes()

    def send(self, *pieces: PackedMessage) -> None:
        """Take a message, or all its pieces, from this node's handlers; or drop it if there is no room."""
        if reason := self._outbox.overflow(pieces[0], sum(each.stored_bytes for each in pieces[1:])):
            self._node.emit(events.Overflow(reason))
            self._dispatcher.drop(pieces[0], reason)
            return
        for message in pieces:
            self._hold(message, self._outbox.add(message))

    def hear(self, peer: str, burst: bytes) -> Iterator[PackedMessage]:
        """The messages in a burst that are for this node. It takes custody of the others."""
        node, link = self._node, self.link(peer)
        self._agenda.touch(link)
        for message in link.hear(burst, self._overflow):
            self._dispatcher.note_hop(message, peer)
            if message.destination == node.index:
                yield message
            elif self._is_best_copy(message):
                if outranked := self._by_id.get(message.id):
                    self._release(outranked)
                self._hold(message, self._outbox.add(message))
            else:
                node.count(events.REPEATS_DISCARDED)
        while link.delivered:
            if (outgoing := link.delivered.pop()) in self._reviews:
                self._release(outgoing)
        while link.set_back:
            self._waits.touch(link.set_back.pop())
        if link.keys_missed >= _MOST_KEYS_MISSED:
            link.keys_missed = 0
            self.pause_for_key(link, "the far end did not have the keys that were made")

    def pause_for_key(self, link: Link, reason: str, cause: str = "") -> None:
        self._node.emit(events.LinkKeyless(link.peer, reason, cause))
        link.keyless.begin(self._node.now_ns)
        link.blocks_at_pause = link.pool.blocks_added
        self._pause(link)

    def dispatch(self) -> list[Link]:
        """Route and seal what can be. Returns the open links on which messages wait for key."""
        now_ns, agenda = self._node.now_ns, self._agenda
        agenda.catch_up()
        for link in agenda.due():
            if link.health.falls_silent(now_ns):
                self._node.emit(events.LinkSilent(link.peer))
                self._pause(link)
        if self._paused:
            self._resume_links()
        for outgoing in self._reviews.take_due(now_ns):
            self._route(outgoing)
        starved = []
        for link in agenda.due():
            if link.waiting and (contact := self._plan.open(self._node.name, now_ns).get(link.peer)):
                waiting, lacked_key = link.waiting, link.pool.wanted_bytes > 0
                lacks_key = link.seal_waiting(contact)
                if lacked_key or lacks_key:
                    for outgoing in waiting:
                        self._waits.touch(outgoing)
                if lacks_key and link.paused_until_ns(Delivery.SEALED) <= now_ns:
                    starved.append(link)
        return starved

    def transmit(self) -> tuple[list[tuple[int, list[bytes]]], int]:
        """The frames for each contact window, and when custody next needs to run."""
        bursts, agenda = [], self._agenda
        for link in agenda.due():
            next_ns, idle = None, link.idle
            if idle:
                link.health.rest()
            if contact := self._plan.open(self._node.name, self._node.now_ns).get(link.peer):
                frames, next_ns = link.speak(contact)
                next_ns = min(next_ns, contact.end_ns)
                if frames:
                    bursts.append((contact.window, frames))
            else:
                link.note_out_of_contact()
            if idle:
                agenda.retire(link)
            else:
                agenda.put_off(link, next_ns)
        return bursts, min(agenda.wake_ns, self._reviews.wake_ns)

    def _pause(self, link: Link) -> None:
        self._paused[link.peer] = link
        self._reviews.review_all()

    def _resume_links(self) -> None:
        now_ns = self._node.now_ns
        for link in self._paused.values():
            # Key has come after all: the peer made it, or an idle terminal did.
            if link.keyless.until_ns > now_ns and link.pool.blocks_added > link.blocks_at_pause:
                link.keyless.until_ns = 0
                self._reviews.review_all()
        if self._reviews.is_due(now_ns):
            self._paused = {
                peer: link
                for peer, link in self._paused.items()
                if link.paused_until_ns(Delivery.SEALED) > now_ns
            }

    def _overflow(self, message: PackedMessage) -> str | None:
        if message.destination == self._node.index:
            return self._dispatcher.inbox_overflow(message)
        needs_room = self._is_best_copy(message) and message.id not in self._by_id
        return self._outbox.overflow(message) if needs_room else None

    def _is_best_copy(self, message: PackedMessage) -> bool:
        outgoing = self._by_id.get(message.id)
        taken = outgoing.message.trail if outgoing else self._trails.get(message.id)
        return taken is None or message.trail > taken

    def _hold(self, message: PackedMessage, key: str | None) -> None:
        outgoing = Outgoing(message, key, self._node.now_ns)
        if message.piece and key:
            outgoing.read_body = partial(self._outbox.body, key)
        self._reviews.add(outgoing)
        self._waits.add(outgoing)
        if message.source == self._node.index:
            self._own[message.destination, message.type_id] += 1
        if key is not None:
            self._by_id[message.id] = outgoing

    def _release(self, outgoing: Outgoing) -> None:
        message = outgoing.message
        self._withdraw(outgoing)
        if outgoing.key is not None:
            self._outbox.remove(outgoing.key)
            del self._by_id[message_id := message.id]
            self._trails[message_id] = message.trail
            if len(self._trails) > _TRAILS_KEPT:
                del self._trails[next(iter(self._trails))]
        self._reviews.remove(outgoing)
        self._waits.remove(outgoing)
        if message.source == self._node.index:
            self._own[message.destination, message.type_id] -= 1

    def _withdraw(self, outgoing: Outgoing) -> None:
        if outgoing.link is not None:
            self._agenda.touch(outgoing.link)
            outgoing.link.withdraw(outgoing)

    def _route(self, outgoing: Outgoing) -> None:
        node, message, now_ns = self._node, outgoing.message, self._node.now_ns
        if (until_ns := message.expires_ns) <= now_ns:
            self._dispatcher.drop(message, outgoing.overflow or "late")
            if message.delivery is Delivery.LINK:
                node.count(events.DISCUSSIONS_LATE)
            self._release(outgoing)
            return
        if message.ready_ns > now_ns:
            until_ns = min(until_ns, message.ready_ns)
        elif outgoing.link and self._reaches(outgoing.link.peer, message.delivery):
            contact = self._plan.open(node.name, now_ns)[outgoing.link.peer]
            self._reviews.set_aside(outgoing, min(until_ns, contact.end_ns))
            return
        else:
            settled_ns = self._choose_link(outgoing)
            self._waits.touch(outgoing)
            is_relayed = outgoing.link is not None and outgoing.link.peer_index != message.destination
            if is_relayed and len(message.trail) + 1 >= node.links.settings.routing.hop_limit:
                self._dispatcher.drop(message, "hop limit")
                self._release(outgoing)
                return
            for _, _, until_ms in message.avoid:
                until_ns = min(until_ns, until_ms * MILLISECOND_NS)
            if settled_ns > now_ns:
                self._reviews.set_aside(outgoing, min(until_ns, settled_ns))
                return
            if outgoing.link is None:
                until_ns = min(until_ns, now_ns + self._reviews.retry_ns)
        self._reviews.review_by(min(until_ns, self._plan.next_change_ns(node.name, now_ns)))

    def _reaches(self, peer: str, delivery: Delivery) -> bool:
        now_ns = self._node.now_ns
        is_open = peer in self._plan.open(self._node.name, now_ns)
        return is_open and self.link(peer).paused_until_ns(delivery) <= now_ns

    def _choose_link(self, outgoing: Outgoing) -> int:
        """Move a message to the router's choice, and return until when that is settled.

        With no choice, a transfer that has begun is kept.
        """
        node, message, names = self._node, outgoing.message, self._plan.names
        outgoing.routed_ns = node.now_ns
        if message.avoid or self._paused:
            message.avoid = self._links_to_avoid(outgoing)
        source, destination = names[message.source], names[message.destination]
        peer: str | None = destination
        settled_ns = 0
        # Commands and telemetry need no router while their destination is in sight, so they outlive its bugs.
        in_sight = message.delivery is Delivery.SERVICE and self._reaches(destination, message.delivery)
        if message.delivery is not Delivery.LINK and not in_sight:
            avoid = frozenset((names[x], names[y]) for a, b, _ in message.avoid for x, y in ((a, b), (b, a)))
            identity, hops = (message.source, message.destination, message.sequence), len(message.trail)
            parcel = Parcel(
                source, destination, message.size_bytes, hops, message.expires_ns, avoid, identity
            )
            peer = self._dispatcher.next_hop(parcel)
            if message.delivery is Delivery.SEALED and peer not in self._plan.open(node.name, node.now_ns):
                settled_ns = self._dispatcher.settled_until_ns(parcel)
        if outgoing.link and peer != outgoing.link.peer and not (peer is None and outgoing.number):
            self._withdraw(outgoing)
        if outgoing.link is None and peer is not None:
            outgoing.link = self.link(peer)
            outgoing.link.waiting.append(outgoing)
            self._agenda.touch(outgoing.link)
        return settled_ns

    def _links_to_avoid(self, outgoing: Outgoing) -> list[tuple[int, int, int]]:
        """Those that are paused here, and those that the message met elsewhere.

        A satellite that is silent both here and there is probably down itself, and going back would be no
        use. So the message tries from here for a while. The ground is many stations, which fail apart.
        """
        node, message, paused = self._node, outgoing.message, self._paused.values()
        silent = {
            link.peer_index
            for link in paused
            if link.peer != GROUND and link.health.silent.until_ns > node.now_ns
        }
        stay_until_ms = to_ms(outgoing.held_since_ns + LONGEST_SILENCE_NS)
        others = [
            (finder, peer, max(until_ms, stay_until_ms) if peer in silent else until_ms)
            for finder, peer, until_ms in message.avoid
            if finder != node.index
        ]
        own = [
            (node.index, link.peer_index, to_ms(link.paused_until_ns(message.delivery))) for link in paused
        ]
        return [entry for entry in others + own if entry[2] * MILLISECOND_NS > node.now_ns]
