"""Packets as bytes: ECSS PUS-C (ECSS-E-ST-70-41C), with headers and checksum by spacepackets.

A satellite's APID is its place in the mission, from 1. Time is an unsegmented code of mission time, with four
bytes of seconds and two of fraction.
"""

from collections.abc import Iterable
from typing import NamedTuple

from spacepackets import PacketType
from spacepackets.ecss.tc import InvalidTcCrc16Error, PusTc
from spacepackets.ecss.tm import PusTm

from flightsw.errors import Refused
from flightsw.telemetry.definitions import COMMANDS, REPORTS, Failure, Packet, Verification, layout
from flightsw.units import SECOND_NS

APIDS = 2046
"""CCSDS keeps the last of 2,048 for idle packets, and PUS the first for time. Past that they repeat."""
TIME_BYTES = 6
TICKS_PER_S = 1 << 16
ACKNOWLEDGE_ACCEPTANCE = 0b0001
ACKNOWLEDGE_COMPLETION = 0b1000
ACKNOWLEDGE_BOTH = ACKNOWLEDGE_ACCEPTANCE | ACKNOWLEDGE_COMPLETION
_SEQUENCE_COUNTS = 1 << 14
_SHORTEST_COMMAND_BYTES = 13


class Unacceptable(Refused):
    """A sound packet that means nothing to us."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.name)
        self.failure = failure


class Received(NamedTuple):
    report: Packet
    time_s: float


def apid_of(node_index: int) -> int:
    return (node_index - 1) % APIDS + 1


def encode_report(report: Packet, apid: int, count: int, type_count: int, now_ns: int) -> bytes:
    """`count` numbers the satellite's packets, and `type_count` those of this type."""
    packet = PusTm(
        report.service,
        report.subtype,
        (now_ns * TICKS_PER_S // SECOND_NS).to_bytes(TIME_BYTES),
        source_data=_pack(report),
        apid=apid,
        seq_count=count % _SEQUENCE_COUNTS,
        message_counter=type_count & 0xFFFF,
    )
    return bytes(packet.pack())


def decode_report(data: bytes) -> Received:
    packet = PusTm.unpack(data, TIME_BYTES)
    report = _unpack(REPORTS, packet.service, packet.message_subtype, packet.source_data)
    return Received(report, int.from_bytes(packet.timestamp) / TICKS_PER_S)


def encode_command(command: Packet, apid: int, count: int) -> bytes:
    packet = PusTc(
        command.service,
        command.subtype,
        apid=apid,
        app_data=_pack(command),
        seq_count=count % _SEQUENCE_COUNTS,
        ack_flags=ACKNOWLEDGE_BOTH,
    )
    return bytes(packet.pack())


def open_command(data: bytes) -> PusTc:
    """Checks the headers and the checksum, but not what the command says."""
    try:
        packet = PusTc.unpack(data)
    except InvalidTcCrc16Error as error:
        raise Refused("its checksum is wrong") from error
    except ValueError as error:
        raise Refused("it is not a PUS-C packet") from error
    if packet.packet_type != PacketType.TC or not _SHORTEST_COMMAND_BYTES <= len(data) == packet.packet_len:
        raise Refused("it is not a telecommand")
    return packet


def read_command(packet: PusTc) -> Packet:
    return _unpack(COMMANDS, packet.service, packet.message_subtype, packet.app_data)


def request_id(command: bytes) -> dict[str, int]:
    """The fields by which a verification report names a command."""
    return _split(Verification, command[:4])


def _pack(packet: Packet) -> bytes:
    """A value too large for its field is sent as the largest that fits."""
    number = width = 0
    for field in layout(type(packet)):
        number = number << field.bits | min(getattr(packet, field.name), (1 << field.bits) - 1)
        width += field.bits
    return number.to_bytes(width // 8)


def _split(kind: type[Packet], data: bytes) -> dict[str, int]:
    number, left, values = int.from_bytes(data), 8 * len(data), {}
    if left != sum(field.bits for field in layout(kind)):
        raise ValueError("wrong length")
    for field in layout(kind):
        left -= field.bits
        value = number >> left & (1 << field.bits) - 1
        if field.fixed is None:
            values[field.name] = field.labels(value) if field.labels else value
        elif value != field.fixed:
            raise ValueError("another packet")
    return values


def _unpack(kinds: Iterable[type[Packet]], service: int, subtype: int, data: bytes) -> Packet:
    failure = Failure.unknown_command
    for kind in kinds:
        if (kind.service, kind.subtype) == (service, subtype):
            try:
                return kind(**_split(kind, data))
            except ValueError:
                failure = Failure.bad_arguments
    raise Unacceptable(failure)
