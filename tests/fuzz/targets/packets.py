"""A series of packets, through the segment decoder and reassembly to the message that they carry."""

from contextlib import suppress

import msgspec

from flightsw import Refused
from flightsw.learning.model import PackedValues
from flightsw.link.message import Delivery, PackedMessage
from flightsw.link.packets import Apid, decode_packet, encode_packet
from flightsw.link.segments import SEGMENT_HEADER_BYTES, Segments
from flightsw.link.transfer import REPORT_BYTES, WINDOW_SEGMENTS, Receiver, Sender

SEPARATOR = b"|||"


def seeds():
    model = msgspec.Raw(msgspec.msgpack.encode(PackedValues(b"payload", 10, (1, 2), 3)))
    packed = PackedMessage(1, 2, 3, Delivery.SEALED, 4, 5, b"body", [model], b"\xff", 0, [(1, 2, 3)])
    yield packed.encode()
    for frame_bytes in (48, 256):
        sender = Sender(frame_bytes)
        sender.start(1, Apid.SEALED, packed.encode(), None)
        burst = sender.next_burst(0, 10_000, 1e6)
        yield SEPARATOR.join(encode_packet(apid, 0, run.header() + run.data) for apid, run in burst)


def check(data):
    receiver = Receiver()
    for packet in data.split(SEPARATOR):
        with suppress(Refused):
            # The packet's count, which nothing reads, stands in for the length of a run.
            (_, first), count = decode_packet(packet), packet[3] % 4 + 1
            segment = Segments.decode(first, count, first[SEGMENT_HEADER_BYTES:] * count)
            message = receiver.add(segment)
            assert receiver.report(segment.number).size_bytes <= REPORT_BYTES + WINDOW_SEGMENTS // 8
            if message is not None:
                assert len(message) < 4 * len(data)
                PackedMessage.decode(message)
    with suppress(Refused):
        packed = PackedMessage.decode(data)
        assert PackedMessage.decode(packed.encode()) == packed
