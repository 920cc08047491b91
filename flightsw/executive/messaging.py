"""A message leaves through the packer into custody, and arrives through the packer in the inbox."""

from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple

import msgspec

from flightsw.contracts import Parcel
from flightsw.errors import BrokenContract
from flightsw.executive.blobs import Part
from flightsw.executive.core import Core
from flightsw.executive.events import LINK_MESSAGE_BYTES, MESSAGE_BYTES, MESSAGES_SENT, MESSAGES_UNREAD
from flightsw.executive.inbox import Inbox, Incoming
from flightsw.executive.messages import Message, TypeIds, encode_body
from flightsw.executive.meter import Call
from flightsw.executive.scheduler import Scheduler
from flightsw.executive.software import Packer
from flightsw.executive.tracing import Tracer
from flightsw.executive.values import Attachment
from flightsw.link.custody import Custody
from flightsw.link.events import MESSAGES_DROPPED, REPEATS_DISCARDED, Overflow
from flightsw.link.message import Delivery, PackedMessage, to_ms
from flightsw.link.pieces import MESSAGE_LIMIT_BYTES, PIECE_BYTES, cut
from flightsw.link.transfer import TRANSFER_LIMIT_BYTES
from flightsw.units import NEVER_NS, whole_ns

_DROPS_REMEMBERED = 1024


class Recipient(NamedTuple):
    """The handler that a type of message starts."""

    message_type: type[Message]
    handler: Callable[[Any], Coroutine[Any, Any, None]]
    call: Call


class Messaging:
    packer: Packer
    router_node: Any
    """These two are set at boot, since they need a node, which needs this."""

    def __init__(self, core: Core) -> None:
        self.inbox = Inbox(core, lambda packed: self.packer.unpacked_bytes(packed))
        self.scheduler = Scheduler(core, self.inbox)
        self.custody = Custody(core, self)
        self.tracer = Tracer(core)
        self.type_ids = TypeIds(core.software.plugins)
        self.recipients: dict[int, Recipient] = {}
        self._core = core
        self._last_dropped: deque[object] = deque(maxlen=_DROPS_REMEMBERED)

    def send(self, destination: str, type_id: int, message: Message, expires_ns: int) -> None:
        core, plan = self._core, self._core.software.plan
        if destination not in plan.index:
            raise ValueError(f"There is no node named {destination!r}")
        sequence = 0
        if message.delivery is not Delivery.LINK:
            # Each delivery counts apart, so that telemetry never shifts the ids that seed a codec.
            sequence = core.store.next_number(_counter(message.delivery, plan.index[destination]))
        elif destination != core.name:
            contact = plan.next_contact(core.name, destination, core.now_ns)
            expires_ns = min(expires_ns, contact.end_ns if contact else core.now_ns)
        body, attachments, array_bytes = encode_body(message)
        expires_ms = None if expires_ns >= NEVER_NS else to_ms(whole_ns(expires_ns))
        packed = PackedMessage(
            core.index, plan.index[destination], sequence, message.delivery, type_id, expires_ms, body, []
        )
        if destination == core.name:
            self._send_to_self(packed, attachments)
        elif self.packer.pack(attachments, packed, array_bytes):
            self._send_on(packed, type(message), attachments)

    def deliver(self, packed: PackedMessage, peer: str) -> None:
        if not (is_new := self.inbox.note_arrival(packed)):
            self._core.count(REPEATS_DISCARDED)
            if is_new is None:
                self.drop(packed, "late")
        elif (whole := self.inbox.assemblies.add(packed) if packed.piece else packed) is None:
            return
        elif (attachments := self.packer.unpack(whole)) is None:
            self.drop(whole, "undecodable")
        else:
            self.tracer.note_arrival(whole, peer)
            self.hand_out(self.inbox.add(whole, _attach_exactly(attachments, whole)))

    def hand_out(self, incoming: Incoming) -> None:
        if recipient := self.recipients.get(incoming.packed.type_id):
            coroutine = recipient.handler(incoming.read(recipient.message_type))
            self.scheduler.start(coroutine, recipient.call, incoming)
        else:
            self.inbox.leave(incoming)
            self.scheduler.signal(incoming.packed.type_id)

    def expire(self) -> int:
        """Drop what nobody has taken in time, and say when to look again."""
        expired, next_ns = self.inbox.expire()
        for packed in expired:
            self._core.count(MESSAGES_UNREAD)
            self.packer.note_drop(packed, "late")
        if self.inbox.assemblies:
            unfinished, next_unfinished_ns = self.inbox.assemblies.expire()
            for packed in unfinished:
                self.drop(packed, "store corrupted" if packed.is_void else "late")
            next_ns = min(next_ns, next_unfinished_ns)
        return next_ns

    def next_hop(self, parcel: Parcel) -> str | None:
        core, router = self._core, self._core.software.router
        with core.calling(router, "next_hop"):
            peer = router.next_hop(self.router_node, parcel)
            if peer is not None and peer not in core.links.secrets:
                raise BrokenContract(f"router chose {peer!r}, with which {core.name} never has a contact")
        return peer

    def settled_until_ns(self, parcel: Parcel) -> int:
        router = self._core.software.router
        with self._core.calling(router, "settled_until_ns"):
            return whole_ns(router.settled_until_ns(self.router_node, parcel))

    def inbox_overflow(self, message: PackedMessage) -> str | None:
        if message.piece:
            return self.inbox.assemblies.overflow(message)
        growth_bytes = self.packer.unpacked_bytes(message) - sum(map(len, message.attachments))
        return self.inbox.queue.overflow(message, growth_bytes)

    def note_hop(self, message: PackedMessage, peer: str) -> None:
        """A message in pieces has made a hop when its last piece has."""
        if message.piece is None or message.piece.position == message.piece.count - 1:
            self.packer.note_hop(message, peer)
            # At its destination, it arrives only once it is whole.
            if message.destination != self._core.index:
                self.tracer.note_arrival(message, peer)

    def drop(self, message: PackedMessage, reason: str) -> None:
        if message.piece:
            # The first of its pieces to be dropped here stands for them all.
            if message.whole_id in self._last_dropped:
                return
            self._last_dropped.append(message.whole_id)
        self._core.count(MESSAGES_DROPPED)
        self.tracer.note_drop(message, reason)
        self.packer.note_drop(message, reason)

    def _send_to_self(self, packed: PackedMessage, attachments: Sequence[Attachment]) -> None:
        parts = _attach_exactly(attachments, packed)
        new_bytes = sum(part.nbytes for part in parts if isinstance(part, memoryview))
        if reason := self.inbox.queue.overflow(packed, new_bytes):
            self._core.emit(Overflow(reason))
            self.drop(packed, reason)
        else:
            self.hand_out(self.inbox.add(packed, parts))

    def _send_on(self, packed: PackedMessage, message_type: type, attachments: Sequence[Attachment]) -> None:
        core, is_routed = self._core, packed.delivery is not Delivery.LINK
        padding_bytes = self.packer.padding_bytes(packed)
        size_bytes = packed.size_bytes + padding_bytes
        if size_bytes > (limit_bytes := MESSAGE_LIMIT_BYTES if is_routed else TRANSFER_LIMIT_BYTES // 2):
            raise ValueError(f"A message may have {limit_bytes:,} bytes; split this one")
        core.count(MESSAGES_SENT, is_routed)
        core.count(MESSAGE_BYTES if is_routed else LINK_MESSAGE_BYTES, size_bytes)
        self.tracer.note_sent(packed, message_type, attachments, size_bytes)
        pieces = [packed]
        if is_routed and (padding_bytes or size_bytes > PIECE_BYTES):
            pieces = cut(packed, self.packer.outlines(packed), padding_bytes, core.links.plan)
            core.store.next_number(_counter(packed.delivery, packed.destination), len(pieces) - 1)
        self.custody.send(*pieces)


def _counter(delivery: Delivery, destination: int) -> str:
    return f"sent/{delivery:d}/{destination}"


def _attach_exactly(attachments: Sequence[Attachment], packed: PackedMessage) -> list[Part]:
    parts: list[Part] = []
    packed.attachments = [msgspec.Raw(each.to_bytes(parts)) for each in attachments]
    return parts
