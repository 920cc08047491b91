"""Transfer frames: a sync marker, a USLP frame (CCSDS 732.1) that holds one packet, and a CRC-16.

A burst is what a receiver hears while it has carrier lock. The decoder searches it for markers and trusts
one only if the header is ours and the CRC agrees; otherwise it moves on by one byte. So garbage costs
nothing but the frames that it overwrote.

Frames are made and found in runs. The frames of a run have one size, and their headers differ only in that
the frame's, the packet's and the segment's counts go up by one. So only the first's are written and read
here, and the payload kernel repeats them. On the air, each frame stands alone.
"""

from collections.abc import Iterator
from struct import Struct

import msgspec

from flightsw.link.packets import PACKET_COUNTING
from flightsw.link.segments import SEGMENT_COUNTING
from flightsw.payload.rows import CRC_BYTES, RowFormat

SYNC_MARKER = bytes.fromhex("1acffc1d")

# Marker; version, spacecraft and channel; length less one; flags; frame count; data field header.
_HEADER = Struct(">4sIHBHB")
_VERSION = 0b1100 << 28
_SPACECRAFT_SHIFT = 12
_SPACECRAFT_MASK = 0xFFFF << _SPACECRAFT_SHIFT
# Expedited, since there is no COP-1 and transfers do their own resending; and a frame count of two bytes.
_FLAGS = 1 << 7 | 0b010
_WHOLE_PACKETS = 0b111 << 5
_COUNT_MASK = 0xFFFF
_MARKER_BYTES = len(SYNC_MARKER)
_ROWS = RowFormat(
    _HEADER.pack(b"", 0, 0, 0, _COUNT_MASK, 0) + PACKET_COUNTING + SEGMENT_COUNTING, _MARKER_BYTES
)

FRAME_HEADER_BYTES = _HEADER.size
FRAME_OVERHEAD_BYTES = FRAME_HEADER_BYTES + CRC_BYTES


class FrameRun(msgspec.Struct, gc=False):
    spacecraft: int
    """The sender's node index."""
    packet: bytes
    """That of the first frame."""
    count: int = 1
    data: bytes = b""
    """With more frames than one, what all their segments hold."""


def encode_run(
    spacecraft: int, first: int, headers: bytes, data: bytes | memoryview, count: int = 1
) -> bytes:
    """Frames counted from `first`. Each packet is the `headers`, counted on, and a share of the data."""
    identity = _VERSION | spacecraft << _SPACECRAFT_SHIFT
    length = FRAME_OVERHEAD_BYTES - _MARKER_BYTES + len(headers) + len(data) // count
    header = _HEADER.pack(SYNC_MARKER, identity, length - 1, _FLAGS, first & _COUNT_MASK, _WHOLE_PACKETS)
    return _ROWS.write(header + headers, data, count)


def frame_size(run: bytes) -> int:
    """The size of each frame in a run that `encode_run` made, marker included."""
    size: int = _MARKER_BYTES + _HEADER.unpack_from(run)[2] + 1
    return size


def split_run(run: bytes) -> list[bytes]:
    size = frame_size(run)
    return [run[start : start + size] for start in range(0, len(run), size)]


def decode_runs(burst: bytes, frame_bytes: int) -> Iterator[FrameRun]:
    """The sound frames in a burst. None may be longer than `frame_bytes`, marker included."""
    position = 0
    while 0 <= (start := burst.find(SYNC_MARKER, position)) <= len(burst) - FRAME_OVERHEAD_BYTES:
        _, identity, length, flags, _, rule = _HEADER.unpack_from(burst, start)
        position, size = start + _MARKER_BYTES, _MARKER_BYTES + length + 1
        if (
            (identity & ~_SPACECRAFT_MASK, flags, rule) == (_VERSION, _FLAGS, _WHOLE_PACKETS)
            and FRAME_OVERHEAD_BYTES <= size <= frame_bytes
            and (count := _ROWS.count(burst, start, size))
        ):
            spacecraft = (identity & _SPACECRAFT_MASK) >> _SPACECRAFT_SHIFT
            packet = burst[start + FRAME_HEADER_BYTES : start + size - CRC_BYTES]
            yield FrameRun(
                spacecraft, packet, count, _ROWS.read(burst, start, size, count) if count > 1 else b""
            )
            position = start + count * size
