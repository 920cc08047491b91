"""One end of the link to one peer: it seals what is queued, paces bursts, and acknowledges what it hears.

A link that gets no answer falls silent for a while, and one whose key source fails is keyless for a while.
Each such pause is twice the last. Custody routes round a paused link.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from flightsw.errors import Refused
from flightsw.executive.core import Core
from flightsw.link.bundles import Bundle
from flightsw.link.frames import decode_frames, encode_frame
from flightsw.link.packets import Apid, decode_packet, encode_packet
from flightsw.link.pools import KeyPool
from flightsw.link.replay import ReplayWindow
from flightsw.link.sealing import TAG_BYTES, Lease, Sealer, UnknownKey
from flightsw.link.transfer import (
    SEGMENT_OVERHEAD_BYTES,
    WINDOW_SEGMENTS,
    Receiver,
    Report,
    Segment,
    Sender,
    Status,
    Transfer,
)
from flightsw.messages import Carriage
from flightsw.plan import Contact, airtime_ns
from flightsw.units import NEVER_NS, SECOND_NS

_BURST_NS = SECOND_NS // 10
_FRUITLESS_BURSTS = 10
_MOST_DOUBLINGS = 5
_REPORT_BYTES = 20
_APIDS = {Carriage.SEALED: Apid.SEALED, Carriage.SERVICE: Apid.SERVICE, Carriage.LINK: Apid.DISCUSSION}
_BYTE_METRICS = {apid: f"{apid.name.lower()}_bytes" for apid in Apid}
_ACKNOWLEDGEMENT = msgspec.msgpack.Decoder(tuple[int, list[Report]])


@dataclass(slots=True, eq=False)
class Held:
    """A bundle in this node's custody."""

    bundle: Bundle
    key: str | None
    """Where it is stored."""
    ready_ns: int = 0
    link: "Link | None" = None
    number: int = 0
    """Its transfer, once it is sealed."""


@dataclass(slots=True)
class Pause:
    first_ns: int
    until_ns: int = 0
    repeats: int = 0

    def begin(self, now_ns: int) -> None:
        self.until_ns = now_ns + (self.first_ns << min(self.repeats, _MOST_DOUBLINGS))
        self.repeats += 1

    def clear(self) -> None:
        self.until_ns = self.repeats = 0


class _Counters(msgspec.Struct, array_like=True):
    sent: int = 0
    seen: ReplayWindow = msgspec.field(default_factory=ReplayWindow)
    lease: Lease = msgspec.field(default_factory=Lease)


class Link:
    def __init__(self, core: Core, peer: str) -> None:
        mission, provision = core.mission, core.provision
        self.peer = peer
        self.peer_index = mission.plan.index[peer]
        self.pool = KeyPool(core, peer)
        self._counters = core.store.load(f"link/{peer}", _Counters) or _Counters()
        secret, lease = provision.secrets[peer], self._counters.lease
        self.sealer = Sealer(core.index, self.peer_index, secret, mission.cipher, self.pool, lease)
        self.waiting: list[Held] = []
        self.delivered: list[Held] = []
        self.silent = Pause(5 * SECOND_NS)
        self.keyless = Pause(60 * SECOND_NS)
        self.answer_due_ns = NEVER_NS
        self.keys_missed = 0
        """Answers in a row which said that the peer lacks our key."""
        self._core = core
        self._frame_bytes = mission.frame_bytes
        self._sender = Sender[Held](mission.frame_bytes)
        self._receiver = Receiver()
        self._reports: dict[int, Report | None] = {}
        self._heard_burst = 0
        self._fruitless = 0
        self._busy_until_ns = 0
        self._frame_count = 0
        self._packet_counts = dict.fromkeys(Apid, 0)

    @property
    def idle(self) -> bool:
        return not (self.waiting or self._sender.transfers)

    def paused_until_ns(self, carriage: Carriage) -> int:
        return max(self.silent.until_ns, self.keyless.until_ns if carriage is Carriage.SEALED else 0)

    def withdraw(self, held: Held) -> None:
        if self._sender.transfers.pop(held.number, None) is None and held in self.waiting:
            self.waiting.remove(held)
        held.link, held.number = None, 0

    def seal_waiting(self) -> None:
        """Start a transfer for each waiting bundle that there is key for, and tell the pool what it lacks."""
        starved, sizes = [], []
        for held in self.waiting:
            number, plaintext = self._counters.sent + 1, held.bundle.encode()
            envelope: bytes | None
            if (apid := _APIDS[held.bundle.carriage]) is Apid.SEALED:
                with self._core.meter("cipher"):
                    envelope = self.sealer.seal(number, plaintext, self._core.now_ns)
            else:
                envelope = self.sealer.authenticate(apid, number, plaintext)
            if envelope is None:
                starved.append(held)
                sizes.append(len(plaintext))
                continue
            held.number = self._counters.sent = number
            self._sender.transfers[number] = Transfer(number, apid, envelope, held)
            self._save()
        self.waiting = starved
        self.pool.wanted_bytes = 2 * self.sealer.shortfall_bytes(sizes) if sizes else 0

    def hear(self, burst: bytes) -> Iterator[Bundle]:
        """The new bundles that a burst completes. Transfers that it acknowledges go to `delivered`."""
        for frame in decode_frames(burst, self._frame_bytes):
            try:
                if frame.spacecraft != self.peer_index:
                    raise Refused("misaddressed")
                apid, data = decode_packet(frame.packet)
                if apid is Apid.ACKNOWLEDGEMENT:
                    self._hear_reports(*_ACKNOWLEDGEMENT.decode(self.sealer.verify(apid, 0, data)))
                elif bundle := self._hear_segment(apid, Segment.decode(data)):
                    yield bundle
            except Refused as refusal:
                self._core.count("messages_refused")
                self._core.event("message_refused", peer=self.peer, reason=str(refusal))

    def _hear_segment(self, apid: Apid, segment: Segment) -> Bundle | None:
        number, seen = segment.number, self._counters.seen
        self._heard_burst = segment.burst
        if not seen.is_new(number):
            self._core.count("repeats_refused")
            self._reports[number] = Report(
                number, Status.DONE if number > seen.closed else Status.UNKNOWN_KEY
            )
            return None
        self._reports[number] = None
        if (envelope := self._receiver.add(segment)) is None:
            return None
        try:
            if apid is Apid.SEALED:
                with self._core.meter("cipher"):
                    bundle = Bundle.decode(self.sealer.open(number, envelope))
            else:
                bundle = Bundle.decode(self.sealer.verify(apid, number, envelope))
        except UnknownKey:
            self._reports[number] = Report(number, Status.UNKNOWN_KEY)
            return None
        seen.add(number)
        self._save()
        self._reports[number] = Report(number, Status.DONE)
        self.silent.clear()
        return bundle

    def _hear_reports(self, burst: int, reports: list[Report]) -> None:
        transfers = self._sender.transfers
        progress = key_unknown = False
        for report in reports:
            if report.number not in transfers:
                continue
            if report.status is Status.PARTIAL:
                progress |= self._sender.update(report)
            elif report.status is Status.DONE:
                if transfers[report.number].apid is Apid.SEALED:
                    self.keys_missed = 0
                self.delivered.append(transfers.pop(report.number).cargo)
                progress = True
            else:
                key_unknown |= self._reseal(transfers[report.number])
        self.keys_missed += key_unknown
        if progress:
            self._fruitless = 0
            self.silent.clear()
        if burst == self._sender.burst and self.answer_due_ns != NEVER_NS:
            self.answer_due_ns = NEVER_NS
            self._fruitless += not progress

    def _reseal(self, transfer: Transfer[Held]) -> bool:
        """Queue a transfer's bundle again. True if key had to be given up for it."""
        if transfer.apid is Apid.SEALED:
            # While key discussion is still on its way, the peer may yet learn this key.
            if any(other.apid is Apid.DISCUSSION for other in self._sender.transfers.values()):
                return False
            self.sealer.abandon(transfer.envelope)
        del self._sender.transfers[transfer.number]
        transfer.cargo.number = 0
        self.waiting.append(transfer.cargo)
        return transfer.apid is Apid.SEALED

    def check_silence(self) -> bool:
        """Count an overdue answer. True if the link has just been given up for now."""
        if self.answer_due_ns <= self._core.now_ns:
            self.answer_due_ns = NEVER_NS
            self._fruitless += 1
        if self._fruitless < _FRUITLESS_BURSTS:
            return False
        self._fruitless = 0
        self.silent.begin(self._core.now_ns)
        return True

    def speak(self, contact: Contact) -> list[bytes]:
        """The frames to send now: acknowledgements, then a burst of segments if none is unanswered."""
        now_ns = self._core.now_ns
        frames = self._acknowledge() if self._reports else []
        self._occupy(frames, contact)
        if self._sender.transfers and self.answer_due_ns == NEVER_NS and self.silent.until_ns <= now_ns:
            burst_ns = max(_BURST_NS, 10 * contact.light_ns)
            left_ns = contact.end_ns - contact.light_ns - self._busy_until_ns - 1
            usable_ns = min(left_ns, max(burst_ns, airtime_ns(self._frame_bytes, contact.send_bps)))
            room_bytes = int(usable_ns * contact.send_bps) // (8 * SECOND_NS)
            if burst := self._sender.next_burst(room_bytes, 1 if self._fruitless else WINDOW_SEGMENTS):
                segments = [self._frame(apid, segment.encode()) for apid, segment in burst]
                self._occupy(segments, contact)
                frames += segments
                # The peer may be in a burst of its own, and its answer may lead the next one.
                reply_ns = max(burst_ns, airtime_ns(self._frame_bytes, contact.receive_bps))
                self.answer_due_ns = self._busy_until_ns + 2 * contact.light_ns + 3 * reply_ns
        return frames

    def _acknowledge(self) -> list[bytes]:
        reports = [report or self._receiver.report(number) for number, report in self._reports.items()]
        self._reports.clear()
        per_frame = (self._frame_bytes - SEGMENT_OVERHEAD_BYTES - TAG_BYTES) // _REPORT_BYTES
        apid, frames = Apid.ACKNOWLEDGEMENT, []
        for first in range(0, len(reports), per_frame):
            plaintext = msgspec.msgpack.encode((self._heard_burst, reports[first : first + per_frame]))
            frames.append(self._frame(apid, self.sealer.authenticate(apid, 0, plaintext)))
        return frames

    def _occupy(self, frames: list[bytes], contact: Contact) -> None:
        start_ns = max(self._busy_until_ns, self._core.now_ns)
        self._busy_until_ns = start_ns + airtime_ns(sum(map(len, frames)), contact.send_bps)

    def _frame(self, apid: Apid, data: bytes) -> bytes:
        packet = encode_packet(apid, self._packet_counts[apid], data)
        frame = encode_frame(self._core.index, self._frame_count, packet)
        self._packet_counts[apid] += 1
        self._frame_count += 1
        self._core.count(_BYTE_METRICS[apid], len(frame))
        return frame

    def _save(self) -> None:
        self._core.store.save(f"link/{self.peer}", self._counters)
