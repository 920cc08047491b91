"""CCSDS Space Packets (CCSDS 133.0). The APID says whether one holds a segment or an acknowledgement."""

from enum import IntEnum
from struct import Struct

from flightsw.errors import Refused

_HEADER = Struct(">HHH")
_UNSEGMENTED = 0b11 << 14
_COUNT_MASK = (1 << 14) - 1

PACKET_OVERHEAD_BYTES = _HEADER.size
"""The size of a Space Packet's header."""
PACKET_COUNTING = _HEADER.pack(0, _COUNT_MASK, 0)
"""The bits of a header that count up from one packet to the next."""


class Apid(IntEnum):
    """In order of priority."""

    ACKNOWLEDGEMENT = 0x100
    DISCUSSION = 0x101
    SERVICE = 0x102
    SEALED = 0x103


_APIDS = {apid.value: apid for apid in Apid}


def packet_header(apid: int, count: int, data_bytes: int) -> bytes:
    return _HEADER.pack(apid, _UNSEGMENTED | count & _COUNT_MASK, data_bytes - 1)


def encode_packet(apid: int, count: int, data: bytes) -> bytes:
    """`apid` may carry the type and secondary header flags above it."""
    return packet_header(apid, count, len(data)) + data


def decode_packet(packet: bytes) -> tuple[Apid, bytes]:
    if len(packet) <= _HEADER.size:
        raise Refused("short packet")
    identity, _, length = _HEADER.unpack_from(packet)
    if identity not in _APIDS or _HEADER.size + length + 1 != len(packet):
        raise Refused("malformed packet")
    return _APIDS[identity], packet[_HEADER.size :]
