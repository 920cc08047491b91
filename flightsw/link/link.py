"""One end of the link to one peer: it seals what is queued, paces bursts, and acknowledges what it hears.

A message is acknowledged only in the step that stores it. One that there is no room for is refused, and
stays with its sender, who polls until there is. A link that gets no answer falls silent for a while, and one
whose key source fails is keyless for a while. Custody routes round a paused link.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from flightsw.errors import Refused
from flightsw.link import events
from flightsw.link.context import Context
from flightsw.link.frames import decode_runs
from flightsw.link.health import Health, Pause
from flightsw.link.message import Delivery, PackedMessage, to_ms
from flightsw.link.packets import Apid, decode_packet
from flightsw.link.pieces import padded, unpadded
from flightsw.link.pools import KeyPool
from flightsw.link.replay import ReplayWindow
from flightsw.link.sealing import TAG_BYTES, Lease, Sealer, UnknownKey
from flightsw.link.segments import Segments
from flightsw.link.transfer import (
    REPORT_BYTES,
    SEGMENT_OVERHEAD_BYTES,
    Receiver,
    Report,
    Sender,
    Transfer,
    TransferStatus,
)
from flightsw.link.transmitter import Transmitter
from flightsw.plan import Contact, airtime_ns
from flightsw.units import NEVER_NS, SECOND_NS

_REFUSALS_KEPT = 64
_MOST_ANSWER_COPIES = 6
_APIDS = {Delivery.SEALED: Apid.SEALED, Delivery.SERVICE: Apid.SERVICE, Delivery.LINK: Apid.DISCUSSION}
_OVERFLOWS = {TransferStatus.QUEUE_FULL: "queue full", TransferStatus.STORE_FULL: "store full"}
_STATUSES = {reason: status for status, reason in _OVERFLOWS.items()}
_encode = msgspec.msgpack.Encoder().encode
_ACKNOWLEDGEMENT = msgspec.msgpack.Decoder(tuple[int, list[Report]])


@dataclass(slots=True, eq=False)
class Outgoing:
    """A message in this node's custody."""

    message: PackedMessage
    key: str | None
    """Where it is stored."""
    held_since_ns: int = 0
    link: "Link | None" = None
    routed_ns: int = 0
    """When its link was last chosen."""
    number: int = 0
    """Its transfer, once it is sealed."""
    copies: int = 0
    """How many earlier transfers were given up after they may have got through."""
    overflow: str | None = None
    """Why the next hop last refused it."""
    read_body: Callable[[], bytes] | None = None
    """A piece's body stays in the store until it is sealed."""

    def encode_for_hop(self) -> bytes:
        trail = self.message.trail + bytes([max(255 - self.copies, 0)])
        message = msgspec.structs.replace(self.message, trail=trail, ready_ns=0)
        if message.avoid:
            message.shift_avoid(-to_ms(self.routed_ns))
        if message.piece and self.read_body:
            message.body = padded(message.piece, self.read_body())
        return message.encode()


class _Counters(msgspec.Struct, array_like=True):
    sent: int = 0
    seen: ReplayWindow = msgspec.field(default_factory=ReplayWindow)
    lease: Lease = msgspec.field(default_factory=Lease)


class Link:
    def __init__(self, node: Context, peer: str) -> None:
        setup = node.links
        self.peer = peer
        self.peer_index = setup.plan.index[peer]
        self.pool = KeyPool(node, peer)
        self._key = f"link/{peer}"
        self._counters = node.store.load(self._key, _Counters) or _Counters()
        secret, lease = setup.secrets[peer], self._counters.lease
        self.sealer = Sealer(node.index, self.peer_index, secret, setup.cipher, self.pool, lease)
        self.waiting: list[Outgoing] = []
        self.delivered: list[Outgoing] = []
        self.set_back: list[Outgoing] = []
        """Those that the peer could not take. Custody empties both lists."""
        self.health = Health()
        self.keyless = Pause(60 * SECOND_NS)
        self.blocks_at_pause = 0
        """What the pool had been given when the link was last found keyless."""
        self.keys_missed = 0
        """Answers in a row which said that the peer lacks our key."""
        self._node = node
        self._sealing, self._opening = (node.calling(setup.cipher, hook) for hook in ("seal", "open"))
        self._frame_bytes = setup.frame_bytes
        self._sender = Sender[Outgoing](setup.frame_bytes)
        self._receiver = Receiver()
        self._reports: dict[int, Report | None] = {}
        self._heard_burst = 0
        self._answer_copies = 1
        """A repeat shows that an answer was lost. Answers are small, so it is cheaper to repeat those."""
        self._refused: dict[int, PackedMessage] = {}
        """What there was no room for, by transfer, so that a poll can be told whether there is now."""
        self._transmitter = Transmitter(node)
        self._burst_end_ns = 0
        self._lacks_key = self._is_closing = False

    @property
    def idle(self) -> bool:
        return not (self.waiting or self._sender.transfers)

    @property
    def vigilant(self) -> bool:
        """Whether any step may change what it can do: it lacks key or air time, or is about to give up."""
        return self._lacks_key or self._is_closing or self.health.give_up_ns != NEVER_NS

    def paused_until_ns(self, delivery: Delivery) -> int:
        return max(self.health.silent.until_ns, self.keyless.until_ns if delivery is Delivery.SEALED else 0)

    def withdraw(self, outgoing: Outgoing) -> None:
        if transfer := self._sender.transfers.pop(outgoing.number, None):
            outgoing.copies += transfer.sent_ns is not None
        elif outgoing in self.waiting:
            self.waiting.remove(outgoing)
        outgoing.link, outgoing.number = None, 0

    def seal_waiting(self, contact: Contact) -> bool:
        """Start a transfer for each waiting message that has key and its turn. True if some lack key."""
        left, sizes = [], []
        pieces = sum(each.outgoing.message.piece is not None for each in self._sender.transfers.values())
        most_pieces = 0
        for outgoing in self.waiting:
            if outgoing.message.piece:
                most_pieces = most_pieces or self._transmitter.most_pieces(
                    contact, outgoing.message.size_bytes
                )
                if pieces >= most_pieces:
                    left.append(outgoing)
                    continue
                pieces += 1
            number, plaintext = self._counters.sent + 1, outgoing.encode_for_hop()
            envelope: bytes | None
            if (apid := _APIDS[outgoing.message.delivery]) is Apid.SEALED:
                with self._sealing:
                    envelope = self.sealer.seal(number, plaintext, self._node.now_ns)
            else:
                envelope = self.sealer.authenticate(apid, number, plaintext)
            if envelope is None:
                left.append(outgoing)
                sizes.append(len(plaintext))
                continue
            outgoing.number = self._counters.sent = number
            self._sender.start(number, apid, envelope, outgoing)
            self._save()
        self.waiting = left
        self.pool.wanted_bytes = 2 * self.sealer.shortfall_bytes(sizes) if sizes else 0
        self._lacks_key = bool(sizes)
        return self._lacks_key

    def hear(self, burst: bytes, overflow: Callable[[PackedMessage], str | None]) -> Iterator[PackedMessage]:
        """The new messages that a burst completes, but for those that would `overflow`.

        Transfers that it acknowledges go to `delivered`.
        """
        for run in decode_runs(burst, self._frame_bytes):
            try:
                if run.spacecraft != self.peer_index:
                    raise Refused("misaddressed")
                apid, data = decode_packet(run.packet)
                if apid is Apid.ACKNOWLEDGEMENT:
                    self._hear_reports(*_ACKNOWLEDGEMENT.decode(self.sealer.verify(apid, 0, data)))
                elif message := self._hear_segments(
                    apid, Segments.decode(data, run.count, run.data), overflow
                ):
                    yield message
            except Refused as refusal:
                self._node.count(events.MESSAGES_REFUSED)
                self._node.emit(events.MessageRefused(self.peer, str(refusal)))

    def _hear_segments(
        self, apid: Apid, segments: Segments, overflow: Callable[[PackedMessage], str | None]
    ) -> PackedMessage | None:
        number, seen = segments.number, self._counters.seen
        self._heard_burst = segments.burst
        if not seen.is_new(number):
            self._node.count(events.REPEATS_REFUSED, segments.count if segments.total else 0)
            if number not in self._reports:
                self._answer_copies = min(self._answer_copies + 1, _MOST_ANSWER_COPIES)
            self._reports[number] = Report(
                number, TransferStatus.DONE if number > seen.closed else TransferStatus.UNKNOWN_KEY
            )
            return None
        if not segments.total and (refused := self._refused.get(number)) and (reason := overflow(refused)):
            self._reports[number] = Report(number, _STATUSES[reason])
            return None
        self._reports.setdefault(number, None)
        if (envelope := self._receiver.add(segments)) is None:
            return None
        try:
            if apid is Apid.SEALED:
                with self._opening:
                    plaintext, used_key = self.sealer.open(number, envelope)
            else:
                plaintext, used_key = self.sealer.verify(apid, number, envelope), []
        except UnknownKey:
            self._reports[number] = Report(number, TransferStatus.UNKNOWN_KEY)
            return None
        message = PackedMessage.decode(plaintext)
        if message.avoid:
            message.shift_avoid(to_ms(self._node.now_ns))
        if message.piece:
            message.body = unpadded(message.piece, message.body)
            # As decoded, they are views that would keep the whole plaintext in memory.
            message.attachments = [each.copy() for each in message.attachments]
        self.health.note_alive()
        if reason := overflow(message):
            self._refuse(number, message, reason)
            return None
        self._refused.pop(number, None)
        if used_key:
            self.pool.retire(used_key)
        self._answer_copies = max(self._answer_copies - 1, 1)
        seen.add(number)
        self._save()
        self._reports[number] = Report(number, TransferStatus.DONE)
        return message

    def _refuse(self, number: int, message: PackedMessage, reason: str) -> None:
        if number not in self._refused:
            self._node.emit(events.Overflow(reason))
        if message.piece:
            message.body = b""
        self._refused[number] = message
        if len(self._refused) > _REFUSALS_KEPT:
            del self._refused[next(iter(self._refused))]
        self._reports[number] = Report(number, _STATUSES[reason])

    def _hear_reports(self, burst: int, reports: list[Report]) -> None:
        transfers, now_ns = self._sender.transfers, self._node.now_ns
        progress = key_unknown = False
        for report in reports:
            if (transfer := transfers.get(report.number)) is None:
                continue
            if report.status is TransferStatus.PARTIAL:
                progress |= self._sender.update(report, burst)
            elif report.status is TransferStatus.DONE:
                if transfer.apid is Apid.SEALED:
                    self.keys_missed = 0
                self.delivered.append(transfers.pop(report.number).outgoing)
                progress = True
            elif report.status is TransferStatus.UNKNOWN_KEY:
                self.set_back.append(transfer.outgoing)
                key_unknown |= self._reseal(transfer)
            else:
                self.set_back.append(transfer.outgoing)
                transfer.outgoing.overflow = _OVERFLOWS[report.status]
                transfer.await_room(now_ns)
                progress = True
        self.keys_missed += key_unknown
        self.health.note_answer(burst, now_ns, progress=progress)

    def _reseal(self, transfer: Transfer[Outgoing]) -> bool:
        """Queue a transfer's message again. True if key had to be given up for it."""
        if transfer.apid is Apid.SEALED:
            # While key discussion is still on its way, the peer may yet learn this key.
            if any(other.apid is Apid.DISCUSSION for other in self._sender.transfers.values()):
                transfer.start_over(self._node.now_ns)
                return False
            self.sealer.abandon(transfer.envelope)
        del self._sender.transfers[transfer.number]
        transfer.outgoing.number = 0
        self.waiting.append(transfer.outgoing)
        return transfer.apid is Apid.SEALED

    def note_out_of_contact(self) -> None:
        """It has no contact, so neither key nor air time would help it."""
        self._lacks_key = self._is_closing = False

    def speak(self, contact: Contact) -> tuple[list[bytes], int]:
        """The runs of frames to send now, acknowledgements first; and when there will be more to send."""
        frames, self._is_closing = self._acknowledge(contact) if self._reports else [], False
        if (next_ns := self._next_burst_ns()) <= self._node.now_ns:
            if not (segments := self._burst(contact)):
                # The contact is closing, and the next one wakes custody anyway.
                self._is_closing = True
                return frames, NEVER_NS
            frames += segments
            next_ns = self._next_burst_ns()
        return frames, min(next_ns, self.health.give_up_ns)

    def _next_burst_ns(self) -> int:
        """A burst may queue behind acknowledgements, but not behind another burst."""
        if self.health.give_up_ns != NEVER_NS:
            return NEVER_NS
        return max(self._sender.next_ns, self.health.silent.until_ns, self._burst_end_ns)

    def _burst(self, contact: Contact) -> list[bytes]:
        sender, health, transmitter = self._sender, self.health, self._transmitter
        room_bytes = transmitter.room_bytes(contact, is_lossy=sender.is_lossy)
        burst = sender.next_burst(
            self._node.now_ns, room_bytes, contact.send_bps, polls_only=health.is_doubtful
        )
        if not burst:
            return []
        frames = [transmitter.frames(apid, run.header(), run.data, run.count) for apid, run in burst]
        transmitter.occupy(frames, contact)
        self._burst_end_ns = end_ns = transmitter.busy_until_ns
        reports = len({run.number for _, run in burst})
        answer_bytes = SEGMENT_OVERHEAD_BYTES + TAG_BYTES + reports * REPORT_BYTES
        expected_ns = end_ns + 2 * contact.light_ns + airtime_ns(answer_bytes, contact.receive_bps)
        peer_burst_ns = transmitter.longest_burst_ns(contact.receive_bps)
        overdue_ns = health.note_burst(burst[0][1].burst, max(sender.probes, 1), expected_ns, peer_burst_ns)
        sender.note_sent(burst, end_ns, overdue_ns)
        return frames

    def _acknowledge(self, contact: Contact) -> list[bytes]:
        room_bytes = self._frame_bytes - SEGMENT_OVERHEAD_BYTES - TAG_BYTES
        batches: list[list[Report]] = []
        left_bytes = 0
        for number, known in self._reports.items():
            report = known or self._receiver.report(number)
            if (size_bytes := report.size_bytes) > left_bytes:
                batches.append([])
                left_bytes = room_bytes
            batches[-1].append(report)
            left_bytes -= size_bytes
        self._reports.clear()
        apid, frames = Apid.ACKNOWLEDGEMENT, []
        for batch in batches:
            answer = self.sealer.authenticate(apid, 0, _encode((self._heard_burst, batch)))
            frames += [self._transmitter.frames(apid, b"", answer, 1) for _ in range(self._answer_copies)]
        self._transmitter.occupy(frames, contact)
        return frames

    def _save(self) -> None:
        self._node.store[self._key] = _encode(self._counters)
