"""A message as it is stored and forwarded."""

from enum import IntEnum

import msgspec

from flightsw.errors import Refused
from flightsw.units import NEVER_NS

MILLISECOND_NS = 1_000_000
_HEADER_BYTES = 48


class Delivery(IntEnum):
    """How a message travels, which its base class decides."""

    SEALED = 0
    SERVICE = 1
    LINK = 2


class Piece(msgspec.Struct, array_like=True, frozen=True):
    """Where a piece belongs in a large message. See `pieces`."""

    position: int
    count: int
    content_bytes: int
    air_bytes: int
    """These two are of the whole message, without and with its padding."""

    def span(self, total_bytes: int) -> range:
        """This piece's share of some bytes."""
        return range(
            self.position * total_bytes // self.count, (self.position + 1) * total_bytes // self.count
        )


class PackedMessage(msgspec.Struct, array_like=True):
    """The body refers to the attachments by position."""

    source: int
    destination: int
    sequence: int
    delivery: Delivery
    type_id: int
    expires_ms: int | None
    body: bytes
    attachments: list[msgspec.Raw]
    trail: bytes = b""
    """A byte for each hop that it has made, which ranks it among its copies. See `custody`."""
    ready_ns: int = 0
    """Its source holds it back until then."""
    avoid: list[tuple[int, int, int]] = msgspec.field(default_factory=list)
    """Links that failed it on the way: the two ends, and until which millisecond to stay off each.

    On the air, the time is what was left when the hop was chosen. See `custody`.
    """
    piece: Piece | None = None
    """In a piece, the attachments are only outlines, and the body is its share of the whole."""

    @property
    def id(self) -> tuple[Delivery, int, int, int]:
        return self.delivery, self.source, self.destination, self.sequence

    @property
    def expires_ns(self) -> int:
        return NEVER_NS if self.expires_ms is None else self.expires_ms * MILLISECOND_NS

    @property
    def size_bytes(self) -> int:
        """Near enough for planning, without encoding it."""
        body_bytes = len(self.piece.span(self.piece.air_bytes) if self.piece else self.body)
        return _HEADER_BYTES + body_bytes + sum(map(len, self.attachments))

    @property
    def stored_bytes(self) -> int:
        """Without its padding."""
        if self.piece is None:
            return self.size_bytes
        return (
            _HEADER_BYTES + len(self.piece.span(self.piece.content_bytes)) + sum(map(len, self.attachments))
        )

    @property
    def whole_id(self) -> tuple[Delivery, int, int, int]:
        """The same for all the pieces of a message, whose sequence numbers run on from its own."""
        return (
            self.delivery,
            self.source,
            self.destination,
            self.sequence - (self.piece.position if self.piece else 0),
        )

    @property
    def is_void(self) -> bool:
        return self.piece is not None and not self.piece.content_bytes

    def voided(self) -> "PackedMessage":
        """An empty piece in this one's place, which says that the message is lost. See `pieces`."""
        assert self.piece
        empty = Piece(self.piece.position, self.piece.count, 0, 0)
        return msgspec.structs.replace(self, body=b"", attachments=[], piece=empty)

    def shift_avoid(self, by_ms: int) -> None:
        self.avoid = [(a, b, until_ms + by_ms) for a, b, until_ms in self.avoid]

    def encode(self) -> bytes:
        return _ENCODER.encode(self if self.piece else msgspec.structs.astuple(self)[:-1])

    @staticmethod
    def decode(data: bytes) -> "PackedMessage":
        try:
            message = _DECODER.decode(data)
        except msgspec.DecodeError as error:
            raise Refused("malformed message") from error
        if message.piece and not 0 <= message.piece.position < message.piece.count:
            raise Refused("malformed message")
        return message


def to_ms(time_ns: int) -> int:
    return -(-time_ns // MILLISECOND_NS)


_ENCODER = msgspec.msgpack.Encoder()
_DECODER = msgspec.msgpack.Decoder(PackedMessage)
