"""Segments and selective retransmission, for one direction of one link.

A transfer is one sealed message, cut into segments. The sender transmits bursts of them, and the receiver
answers each burst with a report on every transfer in it: done, or which segments it holds. A link never
reorders, so a segment that a report lacks is lost, and goes in the next burst. Transfers do not wait for
each other. When an answer is overdue the sender probes, so a lost frame costs about a round trip. Neither
side forgets a transfer when a contact ends, so it resumes in the next one.

A report covers only a window from the first segment that is missing, so losses past it come to light later.
A set of segments is an integer, with a bit for each position.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from operator import attrgetter
from typing import Generic, TypeVar

import msgspec

from flightsw.link.frames import FRAME_OVERHEAD_BYTES
from flightsw.link.packets import PACKET_OVERHEAD_BYTES, Apid
from flightsw.link.segments import (
    BURST_MASK,
    SEGMENT_HEADER_BYTES,
    TRANSFER_LIMIT_BYTES as TRANSFER_LIMIT_BYTES,
    Segments,
)
from flightsw.plan import airtime_ns
from flightsw.units import NEVER_NS, SECOND_NS

WINDOW_SEGMENTS = 512
REPORT_BYTES = 20
"""The most that a report takes, but for a long `held`."""
_MOST_RUNS = 64
_LOSSY_BURSTS = 64
_PARTIAL_LIMIT = 4 * _MOST_RUNS
_INTEGER_BYTES = 8
_POLL_FILLER = b"\0"  # Wireshark takes a shorter packet for a broken one.
_FIRST_BACKOFF_NS = SECOND_NS // 10
_LAST_BACKOFF_NS = 160 * SECOND_NS
_WINDOW = (1 << WINDOW_SEGMENTS) - 1
_APID = attrgetter("apid")

SEGMENT_OVERHEAD_BYTES = FRAME_OVERHEAD_BYTES + PACKET_OVERHEAD_BYTES + SEGMENT_HEADER_BYTES

T = TypeVar("T")


class TransferStatus(IntEnum):
    PARTIAL = 0
    DONE = 1
    UNKNOWN_KEY = 2
    QUEUE_FULL = 3
    STORE_FULL = 4


class Report(msgspec.Struct, array_like=True, gc=False):
    """All segments before `first_missing` are held, and so is each later one whose bit is set in `held`."""

    number: int
    status: TransferStatus
    first_missing: int = 0
    held: int | bytes = 0
    """As bytes, where it is too long for one of MessagePack's integers."""

    @property
    def size_bytes(self) -> int:
        return REPORT_BYTES + (0 if isinstance(self.held, int) else len(self.held))


@dataclass(slots=True)
class Transfer(Generic[T]):
    number: int
    apid: Apid
    envelope: bytes
    outgoing: T
    total: int
    unsent: int = 0
    """The segments to send next."""
    reported: int = 0
    """How many the receiver last said that it held."""
    in_flight: dict[int, int] = field(default_factory=dict)
    """For each burst, oldest first, its segments that await a report."""
    sent_ns: int | None = None
    """When a segment of it last left."""
    overdue_ns: int = NEVER_NS
    resume_ns: int = 0
    backoff_ns: int = _FIRST_BACKOFF_NS

    def start_over(self, now_ns: int) -> None:
        """The receiver had all of it and could not take it. Each wait is twice the last."""
        self.unsent, self.reported, self.in_flight = _span(0, self.total), 0, {}
        self.resume_ns = now_ns + self.backoff_ns
        self.backoff_ns = min(2 * self.backoff_ns, _LAST_BACKOFF_NS)

    def await_room(self, now_ns: int) -> None:
        """As `start_over`; but one of several frames first polls until the receiver has room."""
        self.start_over(now_ns)
        if self.total > 1:
            self.unsent, self.overdue_ns = 0, self.resume_ns


class Sender(Generic[T]):
    def __init__(self, frame_bytes: int) -> None:
        self.transfers: dict[int, Transfer[T]] = {}
        self.probes = 0
        """How many the last burst had."""
        self._bursts = self._lossy_until = 0
        self._segment_bytes = frame_bytes - SEGMENT_OVERHEAD_BYTES

    def start(self, number: int, apid: Apid, envelope: bytes, outgoing: T) -> None:
        total = -(-len(envelope) // self._segment_bytes)
        self.transfers[number] = Transfer(number, apid, envelope, outgoing, total, _span(0, total))

    @property
    def is_lossy(self) -> bool:
        """Whether a segment of one of the last few bursts was lost."""
        return self._bursts < self._lossy_until

    @property
    def next_ns(self) -> int:
        """When there is next something to send."""
        next_ns = NEVER_NS
        for each in self.transfers.values():
            next_ns = min(next_ns, each.resume_ns if each.unsent else each.overdue_ns)
        return next_ns

    def next_burst(
        self, now_ns: int, room_bytes: int, send_bps: float, *, polls_only: bool = False
    ) -> list[tuple[Apid, Segments]]:
        """What is due and fits, frames and all: urgent transfers first, then the oldest."""
        burst: list[tuple[Apid, Segments]] = []
        self._bursts += 1
        self.probes = 0
        for transfer in sorted(self.transfers.values(), key=_APID):
            is_probe = not transfer.unsent
            if transfer.resume_ns > now_ns or (is_probe and transfer.overdue_ns > now_ns):
                continue
            runs = self._probe(transfer, now_ns, send_bps, polls_only) if is_probe else self._unsent(transfer)
            for run in runs:
                size = len(run.data) // run.count
                count = min(run.count, room_bytes // (size + SEGMENT_OVERHEAD_BYTES))
                if count <= 0 or len(burst) == _MOST_RUNS:
                    return burst
                room_bytes -= count * (size + SEGMENT_OVERHEAD_BYTES)
                if run.total:
                    self._note_in_flight(transfer, _span(run.position, count))
                self.probes += is_probe
                burst.append((transfer.apid, run))
                if count < run.count:
                    run.data, run.count = run.data[: count * size], count
                    return burst
        return burst

    def note_sent(self, burst: list[tuple[Apid, Segments]], end_ns: int, overdue_ns: int) -> None:
        for _, run in burst:
            transfer = self.transfers[run.number]
            transfer.overdue_ns = overdue_ns
            if run.total:
                transfer.sent_ns = end_ns

    def update(self, report: Report, burst: int) -> bool:
        """Take a partial report as the truth, since the receiver may have reset. True if it is progress."""
        transfer = self.transfers[report.number]
        answered = self._bursts - (self._bursts - burst & BURST_MASK)
        transfer.in_flight = {sent: each for sent, each in transfer.in_flight.items() if sent > answered}
        first = min(report.first_missing, transfer.total)
        held = report.held if isinstance(report.held, int) else int.from_bytes(report.held)
        # A whole window is hardly ever lost by chance, so then the receiver has nothing later either.
        later = transfer.unsent if held else -1
        lacking = (later >> first & ~_WINDOW | _WINDOW & ~held) << first
        lacking &= _span(0, transfer.total) & ~sum(transfer.in_flight.values())
        if lacking & ~transfer.unsent:
            self._lossy_until = self._bursts + _LOSSY_BURSTS
        transfer.unsent = lacking
        before, transfer.reported = transfer.reported, first + held.bit_count()
        return transfer.reported > before

    def _note_in_flight(self, transfer: Transfer[T], segments: int) -> None:
        if not transfer.unsent & segments:
            transfer.in_flight = {
                sent: left for sent, each in transfer.in_flight.items() if (left := each & ~segments)
            }
        transfer.unsent &= ~segments
        transfer.in_flight[self._bursts] = transfer.in_flight.get(self._bursts, 0) | segments

    def _unsent(self, transfer: Transfer[T]) -> Iterator[Segments]:
        for position, count in _runs(transfer.unsent):
            # The last segment is shorter than the rest, and so goes alone.
            if count > 1 and position + count == transfer.total:
                yield self._segments(transfer, position, count - 1)
                yield self._segments(transfer, transfer.total - 1, 1)
            else:
                yield self._segments(transfer, position, count)

    def _probe(
        self, transfer: Transfer[T], now_ns: int, send_bps: float, polls_only: bool
    ) -> Iterator[Segments]:
        """Polls are cheap, so they are tried until they have taken as long as a segment would."""
        if transfer.in_flight and transfer.sent_ns is not None and not polls_only:
            oldest = self._segments(transfer, _lowest(next(iter(transfer.in_flight.values()))), 1)
            if now_ns - transfer.sent_ns >= airtime_ns(len(oldest.data), send_bps):
                yield oldest
                return
        yield Segments(self._bursts & BURST_MASK, transfer.number, 0, 0, _POLL_FILLER)

    def _segments(self, transfer: Transfer[T], position: int, count: int) -> Segments:
        size = self._segment_bytes
        data = memoryview(transfer.envelope)[position * size : (position + count) * size]
        return Segments(self._bursts & BURST_MASK, transfer.number, position, transfer.total, data, count)


@dataclass(slots=True)
class _Partial:
    total: int
    held: int = 0
    runs: dict[int, bytes | memoryview] = field(default_factory=dict)
    """The data of each run, by its first position."""


class Receiver:
    """Reassembles transfers. When it holds too much, it forgets the oldest; the sender then starts over."""

    def __init__(self) -> None:
        self._partials: dict[int, _Partial] = {}
        self._held_bytes = 0

    def add(self, run: Segments) -> bytes | None:
        """The whole envelope, if these segments complete it."""
        if run.total <= 1:
            return bytes(run.data) if run.total else None
        partial = self._partials.get(run.number)
        if partial is None or partial.total != run.total:
            self._forget(run.number)
            partial = self._partials[run.number] = _Partial(run.total)
        size, new = len(run.data) // run.count, _span(run.position, run.count) & ~partial.held
        for position, count in _runs(new):
            start = (position - run.position) * size
            partial.runs[position] = run.data[start : start + count * size]
            self._held_bytes += count * size
        partial.held |= new
        if partial.held.bit_count() == partial.total:
            self._forget(run.number)
            return b"".join([partial.runs[position] for position in sorted(partial.runs)])
        while len(self._partials) > _PARTIAL_LIMIT or self._held_bytes > 2 * TRANSFER_LIMIT_BYTES:
            self._forget(next(iter(self._partials)))
        return None

    def report(self, number: int) -> Report:
        partial = self._partials.get(number)
        if partial is None:
            return Report(number, TransferStatus.PARTIAL)
        first = _lowest(~partial.held)
        held = partial.held >> first & _WINDOW
        size = -(-held.bit_length() // 8)
        return Report(
            number, TransferStatus.PARTIAL, first, held if size <= _INTEGER_BYTES else held.to_bytes(size)
        )

    def _forget(self, number: int) -> None:
        if partial := self._partials.pop(number, None):
            self._held_bytes -= sum(map(len, partial.runs.values()))


def _span(position: int, count: int) -> int:
    return (1 << count) - 1 << position


def _lowest(segments: int) -> int:
    return (segments & -segments).bit_length() - 1


def _runs(segments: int) -> Iterator[tuple[int, int]]:
    """The first position and the length of each stretch of a set."""
    while segments:
        position = _lowest(segments)
        count = _lowest(~(segments >> position))
        yield position, count
        segments ^= _span(position, count)
