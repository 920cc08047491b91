"""The radio at one end of a link: it makes frames, knows how long they keep it busy, and sizes its bursts.

A burst is short, because our acknowledgements of the peer's must wait behind it.
"""

from flightsw.link import events
from flightsw.link.context import Context
from flightsw.link.frames import encode_run
from flightsw.link.packets import Apid, packet_header
from flightsw.link.pieces import BULK_NS, BULK_SHARES
from flightsw.link.transfer import SEGMENT_OVERHEAD_BYTES, WINDOW_SEGMENTS
from flightsw.plan import Contact, airtime_ns
from flightsw.units import SECOND_NS

_BURST_NS = SECOND_NS // 10
_MOST_BURST_BYTES = 2 << 20
_LOSSY_SHARES = 100
_LEAST_PIECES = 3
_MOST_PIECES = 64
_MOST_SEALED_BYTES = 6 << 20  # A receiver keeps a little more than this of unfinished transfers.
_BYTE_METRICS = {
    Apid.ACKNOWLEDGEMENT: events.ACKNOWLEDGEMENT_BYTES,
    Apid.DISCUSSION: events.DISCUSSION_BYTES,
    Apid.SERVICE: events.SERVICE_BYTES,
    Apid.SEALED: events.SEALED_BYTES,
}


class Transmitter:
    def __init__(self, node: Context) -> None:
        self.busy_until_ns = 0
        self._node = node
        self._frame_bytes = node.links.frame_bytes
        self._frame_count = 0
        self._packet_counts = dict.fromkeys(_BYTE_METRICS, 0)

    def frames(self, apid: Apid, segment_header: bytes, data: bytes | memoryview, count: int) -> bytes:
        """A run of frames with equal shares of the data."""
        header = packet_header(apid, self._packet_counts[apid], len(segment_header) + len(data) // count)
        run = encode_run(self._node.index, self._frame_count, header + segment_header, data, count)
        self._packet_counts[apid] += count
        self._frame_count += count
        self._node.count(_BYTE_METRICS[apid], len(run))
        return run

    def occupy(self, runs: list[bytes], contact: Contact) -> None:
        start_ns = max(self.busy_until_ns, self._node.now_ns)
        self.busy_until_ns = start_ns + airtime_ns(sum(map(len, runs)), contact.send_bps)

    def room_bytes(self, contact: Contact, *, is_lossy: bool) -> int:
        """What the next burst may take."""
        left_ns = contact.end_ns - contact.light_ns - self.busy_until_ns - 1
        usable_ns = min(left_ns, self.longest_burst_ns(contact.send_bps, is_lossy=is_lossy))
        return min(int(usable_ns * contact.send_bps) // (8 * SECOND_NS), _MOST_BURST_BYTES)

    def longest_burst_ns(self, rate_bps: float, *, is_lossy: bool = False) -> int:
        """Where models take long to cross, fewer bursts are cheaper; but a lost frame waits out two."""
        shares = _LOSSY_SHARES if is_lossy else BULK_SHARES
        bulk_ns = min(airtime_ns(self._node.links.bulk_bytes, rate_bps) // shares, BULK_NS)
        return max(_BURST_NS, bulk_ns, airtime_ns(self._frame_bytes, rate_bps))

    def most_pieces(self, contact: Contact, piece_bytes: int) -> int:
        """Enough in transfer at once to keep the radio busy while answers are on their way."""
        # Where frames are lost, it takes a round trip to mend each window.
        round_trips = -(-piece_bytes // (WINDOW_SEGMENTS * (self._frame_bytes - SEGMENT_OVERHEAD_BYTES)))
        delay_ns = contact.light_ns * round_trips + self.longest_burst_ns(contact.send_bps)
        wanted = 2 + 2 * delay_ns // airtime_ns(piece_bytes, contact.send_bps)
        return max(min(wanted, _MOST_PIECES, _MOST_SEALED_BYTES // piece_bytes), _LEAST_PIECES)
