"""What the executive flies. It knows plugins only by their contracts, and applications only by this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

from flightsw.contracts import Cipher, KeySource, Plugin, Router
from flightsw.executive.values import Attachment
from flightsw.link.message import PackedMessage
from flightsw.plan import GROUND, ContactPlan
from flightsw.settings import FlightSettings

if TYPE_CHECKING:
    from flightsw.executive.node import BaseNode


class Provision(msgspec.Struct, frozen=True):
    """What one node alone is given before launch."""

    name: str
    secrets: dict[str, bytes]
    pads: dict[str, bytes]
    files: dict[str, bytes] = {}
    """Read-only data, by name."""


class Packer(Protocol):
    """Packs attachments for the way, and accounts for them."""

    def pack(self, attachments: Sequence[Attachment], message: PackedMessage, array_bytes: int) -> bool:
        """Add them to a message, whose body has `array_bytes` of arrays. False if they cannot be sent."""

    def unpack(self, message: PackedMessage) -> Sequence[Attachment] | None:
        """None if they cannot be read."""

    def unpacked_bytes(self, message: PackedMessage) -> int:
        """What a message's attachments will take in the inbox."""

    def outlines(self, message: PackedMessage) -> list[msgspec.Raw]:
        """Its attachments without their bulk: enough to account for them, for each of its pieces to carry."""

    def padding_bytes(self, message: PackedMessage) -> int:
        """How much larger than they are its attachments are to be on the air."""

    def note_hop(self, message: PackedMessage, peer: str) -> None: ...

    def note_drop(self, message: PackedMessage, reason: str) -> None: ...


class Software(ABC):
    seed: int
    frame_bytes: int
    model_bytes: int
    """The size of its usual large message."""
    plan: ContactPlan
    settings: FlightSettings
    plugins: Sequence[Plugin]
    """All that fly."""
    router: Router
    keys: KeySource
    isl_keys: KeySource
    cipher: Cipher
    upload_key: bytes
    """The public key that uploads are signed under; empty if it takes none."""

    @property
    @abstractmethod
    def mission_id(self) -> bytes:
        """What an upload's signature binds it to."""

    def keys_between(self, one: str, other: str) -> KeySource:
        """The key source of a link."""
        return self.keys if GROUND in (one, other) else self.isl_keys

    @abstractmethod
    def settings_of(self, name: str) -> FlightSettings: ...

    @abstractmethod
    def node_type(self, name: str) -> "type[BaseNode]":
        """The class of what a node's handlers are given."""

    @abstractmethod
    def packer(self, node: "BaseNode") -> Packer: ...
