"""A large message crosses links in pieces, each a message of its own to custody.

So each piece is sealed, routed, acknowledged and stored alone. A transfer resumes after a pass or a reset
from the last pieces that were stored, a relay passes on the first before it has the last, and only a few are
ever in memory. The destination joins them. Padding, by which a small model stands in for a large one, is
added to each piece as it is sealed and taken off as it arrives, so it costs air time and key, and no room on
board.

A piece whose record is corrupted goes on as a void one, which is empty. A node that holds a void piece voids
the rest of its message, so that they do not keep their room until they expire.
"""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from flightsw.link.message import PackedMessage, Piece
from flightsw.plan import ContactPlan
from flightsw.units import SECOND_NS

MESSAGE_LIMIT_BYTES = 512 << 20
PIECE_BYTES = 64 << 10
"""No message up to this size is cut."""
BULK_SHARES = 8
BULK_NS = 2 * SECOND_NS
"""Each piece and each burst is work, so they grow with the message: up to that share of it, and this long."""
_MOST_PIECES = 128
_LARGEST_PIECE_BYTES = 2 << 20
_LARGEST_BULK_BYTES = 1 << 20

_decode_content = msgspec.msgpack.Decoder(tuple[list[msgspec.Raw], bytes]).decode
_bulk_bytes: WeakKeyDictionary[ContactPlan, int] = WeakKeyDictionary()


def piece_count(size_bytes: int, plan: ContactPlan | None) -> int:
    """Few, since each is routed alone; but each is a small share of its message, and so fits in a pass."""
    wanted_bytes = min(-(-size_bytes // BULK_SHARES), _bulk_bytes_of(plan)) if plan else 0
    count = min(-(-size_bytes // max(wanted_bytes, PIECE_BYTES)), _MOST_PIECES)
    return max(count, -(-size_bytes // _LARGEST_PIECE_BYTES), 1)


def piece_bytes(size_bytes: int, plan: ContactPlan | None = None) -> int:
    """The size of the pieces in which a message crosses links. One of them has to fit in a contact."""
    return -(-size_bytes // piece_count(size_bytes, plan))


def _bulk_bytes_of(plan: ContactPlan) -> int:
    """What the mission's slowest link carries in `BULK_NS`."""
    if plan not in _bulk_bytes:
        most_bps = 8 * _LARGEST_BULK_BYTES * SECOND_NS / BULK_NS
        slowest_bps = min(plan.windows[way].min(initial=most_bps) for way in ("forward_bps", "reverse_bps"))
        _bulk_bytes[plan] = int(slowest_bps * BULK_NS / (8 * SECOND_NS))
    return _bulk_bytes[plan]


def cut(
    message: PackedMessage, outlines: list[msgspec.Raw], padding_bytes: int, plan: ContactPlan | None = None
) -> list[PackedMessage]:
    # Attachments first, so that one model on its way to many nodes gives the same pieces, stored once.
    content = memoryview(msgspec.msgpack.encode((message.attachments, message.body)))
    air_bytes = len(content) + padding_bytes
    count, pieces = piece_count(air_bytes, plan), []
    for position in range(count):
        piece = Piece(position, count, len(content), air_bytes)
        share = piece.span(len(content))
        body = content[share.start : share.stop]
        pieces.append(
            msgspec.structs.replace(
                message, sequence=message.sequence + position, body=body, attachments=outlines, piece=piece
            )
        )
    return pieces


def padded(piece: Piece, body: bytes) -> bytes:
    return body.ljust(len(piece.span(piece.air_bytes)), b"\0")


def unpadded(piece: Piece, body: bytes) -> bytes:
    return body[: len(piece.span(piece.content_bytes))]


def join(first: PackedMessage, bodies: Iterable[bytes]) -> PackedMessage:
    assert first.piece
    content, end = np.empty(first.piece.content_bytes, np.uint8).data, 0
    for body in bodies:
        start, end = end, end + len(body)
        content[start:end] = body
    attachments, body = _decode_content(content[:end])
    return msgspec.structs.replace(first, body=body, attachments=attachments, piece=None)
