"""A segment is the part of a transfer that one packet holds. Segments in a row are handled as one."""

from struct import Struct

import msgspec

from flightsw.errors import Refused

TRANSFER_LIMIT_BYTES = 4 << 20
BURST_MASK = 0xFF
"""A segment names its burst by these bits of its number."""

_HEADER = Struct(">BIHH")
SEGMENT_HEADER_BYTES = _HEADER.size
SEGMENT_COUNTING = _HEADER.pack(0, 0, 0xFFFF, 0)
"""The bits of a header that count up from one segment to the next."""


class Segments(msgspec.Struct, gc=False):
    """`count` segments of one size, from `position` on. A total of 0 marks a poll for a report."""

    burst: int
    number: int
    position: int
    total: int
    data: bytes | memoryview
    count: int = 1

    def header(self) -> bytes:
        """That of the first."""
        return _HEADER.pack(self.burst, self.number, self.position, self.total)

    @classmethod
    def decode(cls, first: bytes, count: int = 1, data: bytes = b"") -> "Segments":
        """`first` is a packet's data. Where it begins a run, `data` is what all the segments hold."""
        if (size := len(first) - _HEADER.size) <= 0:
            raise Refused("short segment")
        burst, number, position, total = _HEADER.unpack_from(first)
        if position + count > (total or 1) or (total - 1) * size > TRANSFER_LIMIT_BYTES:
            raise Refused("malformed segment")
        return cls(burst, number, position, total, data or first[_HEADER.size :], count)
