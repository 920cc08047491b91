"""Segments and selective retransmission, for one direction of one link.

A transfer is one sealed message, cut into segments. The sender transmits a burst of segments and waits.
The receiver answers with a report on each transfer that it heard: done, or which segments it holds. The
next burst has only what is missing. After silence the sender probes with a single segment. Neither side
forgets a transfer when a contact ends, so it resumes in the next one.
"""

from dataclasses import dataclass
from enum import IntEnum
from struct import Struct
from typing import Generic, NamedTuple, TypeVar

from flightsw.errors import Refused
from flightsw.link.frames import FRAME_OVERHEAD_BYTES
from flightsw.link.packets import PACKET_OVERHEAD_BYTES, Apid

MESSAGE_LIMIT_BYTES = 4 << 20
WINDOW_SEGMENTS = 64
_PARTIAL_LIMIT = 4 * WINDOW_SEGMENTS

_SEGMENT = Struct(">BIHH")
SEGMENT_OVERHEAD_BYTES = FRAME_OVERHEAD_BYTES + PACKET_OVERHEAD_BYTES + _SEGMENT.size

Cargo = TypeVar("Cargo")


class Segment(NamedTuple):
    burst: int
    number: int
    position: int
    total: int
    data: bytes

    def encode(self) -> bytes:
        return _SEGMENT.pack(*self[:-1]) + self.data

    @classmethod
    def decode(cls, data: bytes) -> "Segment":
        if len(data) <= _SEGMENT.size:
            raise Refused("short segment")
        burst, number, position, total = _SEGMENT.unpack_from(data)
        if position >= total or (total - 1) * (len(data) - _SEGMENT.size) > MESSAGE_LIMIT_BYTES:
            raise Refused("malformed segment")
        return cls(burst, number, position, total, data[_SEGMENT.size :])


class Status(IntEnum):
    PARTIAL = 0
    DONE = 1
    UNKNOWN_KEY = 2


class Report(NamedTuple):
    """All segments before `first_missing` are held, and so is each later one whose bit is set in `held`."""

    number: int
    status: Status
    first_missing: int = 0
    held: int = 0


@dataclass(slots=True)
class Transfer(Generic[Cargo]):
    number: int
    apid: Apid
    envelope: bytes
    cargo: Cargo
    first_missing: int = 0
    held: int = 0


class Sender(Generic[Cargo]):
    def __init__(self, frame_bytes: int) -> None:
        self.transfers: dict[int, Transfer[Cargo]] = {}
        self.burst = 0
        self._segment_bytes = frame_bytes - SEGMENT_OVERHEAD_BYTES

    def next_burst(self, room_bytes: int, most_segments: int) -> list[tuple[Apid, Segment]]:
        """The missing segments that fit, frames and all: urgent transfers first, then the oldest."""
        self.burst = (self.burst + 1) & 0xFF
        burst: list[tuple[Apid, Segment]] = []
        size = self._segment_bytes
        for transfer in sorted(self.transfers.values(), key=lambda each: each.apid):
            total = -(-len(transfer.envelope) // size)
            first = transfer.first_missing
            for position in range(first, min(total, first + WINDOW_SEGMENTS)):
                if transfer.held >> position - first & 1:
                    continue
                data = transfer.envelope[position * size : (position + 1) * size]
                room_bytes -= len(data) + SEGMENT_OVERHEAD_BYTES
                if room_bytes < 0 or len(burst) == most_segments:
                    return burst
                burst.append((transfer.apid, Segment(self.burst, transfer.number, position, total, data)))
        return burst

    def update(self, report: Report) -> bool:
        """Take a partial report as the truth, since the receiver may have reset. True if it is progress."""
        transfer = self.transfers[report.number]
        before = transfer.first_missing + transfer.held.bit_count()
        transfer.first_missing, transfer.held = report.first_missing, report.held
        return report.first_missing + report.held.bit_count() > before


@dataclass(slots=True)
class _Partial:
    total: int
    segments: dict[int, bytes]
    first_missing: int = 0


class Receiver:
    """Reassembles transfers. When it holds too much, it forgets the oldest; the sender then starts over."""

    def __init__(self) -> None:
        self._partials: dict[int, _Partial] = {}
        self._held_bytes = 0

    def add(self, segment: Segment) -> bytes | None:
        """The whole envelope, if this segment completes it."""
        if segment.total == 1:
            return segment.data
        partial = self._partials.get(segment.number)
        if partial is None or partial.total != segment.total:
            self._forget(segment.number)
            partial = self._partials[segment.number] = _Partial(segment.total, {})
        if segment.position not in partial.segments:
            partial.segments[segment.position] = segment.data
            self._held_bytes += len(segment.data)
        while partial.first_missing in partial.segments:
            partial.first_missing += 1
        if partial.first_missing == partial.total:
            self._forget(segment.number)
            return b"".join(partial.segments[position] for position in range(partial.total))
        while len(self._partials) > _PARTIAL_LIMIT or self._held_bytes > 2 * MESSAGE_LIMIT_BYTES:
            self._forget(next(iter(self._partials)))
        return None

    def report(self, number: int) -> Report:
        partial = self._partials.get(number)
        if partial is None:
            return Report(number, Status.PARTIAL)
        first = partial.first_missing
        held = sum(1 << bit for bit in range(WINDOW_SEGMENTS) if first + bit in partial.segments)
        return Report(number, Status.PARTIAL, first, held)

    def _forget(self, number: int) -> None:
        if partial := self._partials.pop(number, None):
            self._held_bytes -= sum(map(len, partial.segments.values()))
