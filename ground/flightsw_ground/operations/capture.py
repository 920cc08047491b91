"""The traffic on every link: recorded as it is sent, and written as a pcap.

By default only each packet's headers are kept, as by a sniffer with a short snap length. That costs little,
holds nothing private, and unlike flying the mission again it works for any run: live, killed, or on a QPU.
Wireshark knows Space Packets but not USLP frames, so a UDP datagram stands in for each packet's frame.
"""

import heapq
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address
from struct import Struct
from typing import Any

from flightsw import SECOND_NS
from flightsw.link.frames import FRAME_HEADER_BYTES, FRAME_OVERHEAD_BYTES, encode_run, frame_size, split_run
from flightsw.link.transfer import SEGMENT_OVERHEAD_BYTES
from flightsw.payload.rows import CRC_BYTES
from flightsw.plan import airtime_ns
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.writer import ArchiveWriter
from flightsw_ground.world.radio import Burst, Tap
from flightsw_plugins.telemetry.pus import packet_bytes

UDP_PORT = 10045
GROUND_ADDRESS = IPv4Address("10.0.0.0")
"""A satellite's address is this plus its place in the mission."""

_TRAFFIC_LOG = "traffic"
_HEADERS = slice(FRAME_HEADER_BYTES, SEGMENT_OVERHEAD_BYTES - CRC_BYTES)
_PACKET = slice(FRAME_HEADER_BYTES, -CRC_BYTES)
# Nanosecond times, version 2.4, any length, and raw IP.
_FILE_HEADER = Struct("<IHHiIII").pack(0xA1B23C4D, 2, 4, 0, 0, 1 << 18, 101)
_RECORD = Struct("<IIII")
_IP = Struct(">BBHIBBHII")
_UDP = Struct(">HHHH")
_LONGEST_PACKET_BYTES = 0xFFFF - _IP.size - _UDP.size


def recorder(archive: ArchiveWriter, capture: str) -> Tap | None:
    if capture == "off":
        return None
    kept_of = _headers if capture == "headers" else _packets

    def record(burst: Burst) -> None:
        archive.log(_TRAFFIC_LOG, (*burst[:-1], kept_of(burst.runs)))

    return record


def _headers(runs: list[bytes]) -> list[tuple[bytes, int]]:
    """Each run's first, and its length. The rest follow from those."""
    return [(run[_HEADERS], len(run) // frame_size(run)) for run in runs]


def _packets(runs: list[bytes]) -> list[bytes]:
    return [frame[_PACKET] for run in runs for frame in split_run(run)]


def _each_packet(recorded: Iterable[Any]) -> Iterator[bytes]:
    for each in recorded:
        if isinstance(each, bytes):
            yield each
        else:
            headers, count = each
            yield from _packets([encode_run(0, 0, headers, b"", count)])


def pcap(run: Run) -> Iterator[bytes]:
    start_ns = round(run.scenario["start"].timestamp() * 1e6) * 1000
    yield _FILE_HEADER
    for time_ns, sender, receiver, size_bytes, kept in _in_order(run.log(_TRAFFIC_LOG)):
        size_bytes = min(size_bytes, _LONGEST_PACKET_BYTES)
        headers = _datagram_headers(sender, receiver, size_bytes)
        data = headers + kept[:size_bytes]
        seconds, nanoseconds = divmod(start_ns + time_ns, SECOND_NS)
        yield _RECORD.pack(seconds % 2**32, nanoseconds, len(data), len(headers) + size_bytes) + data


def _in_order(bursts: Iterable[Any]) -> Iterator[tuple[int, int, int, int, bytes]]:
    """Each packet, by the time of its first bit. Bursts overlap, and one may wait for its transmitter."""
    pending: list[tuple[int, int, int, int, bytes]] = []
    for now_ns, begin_ns, rate_bps, sender, receiver, packets in bursts:
        while pending and pending[0][0] < now_ns:
            yield heapq.heappop(pending)
        sent_bytes = 0
        for kept in _each_packet(packets):
            size_bytes = packet_bytes(kept)
            time_ns = begin_ns + airtime_ns(sent_bytes, rate_bps)
            heapq.heappush(pending, (time_ns, sender, receiver, size_bytes, kept))
            sent_bytes += FRAME_OVERHEAD_BYTES + size_bytes
    yield from sorted(pending)


def _datagram_headers(sender: int, receiver: int, size_bytes: int) -> bytes:
    def ip(checksum: int) -> bytes:
        ends = (int(GROUND_ADDRESS) + sender, int(GROUND_ADDRESS) + receiver)
        return _IP.pack(0x45, 0, _IP.size + _UDP.size + size_bytes, 0, 64, 17, checksum, *ends)

    # The ones' complement sum of 16-bit words is the whole number modulo 0xFFFF.
    return ip(-int.from_bytes(ip(0)) % 0xFFFF) + _UDP.pack(UDP_PORT, UDP_PORT, _UDP.size + size_bytes, 0)
