"""What the link layer needs of the node that it serves, and of the plugins that it calls."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

from flightsw.contracts import Cipher, Parcel, Plugin
from flightsw.declarations import Event, Metric
from flightsw.link.message import PackedMessage
from flightsw.plan import ContactPlan
from flightsw.settings import FlightSettings

T = TypeVar("T")


class LinkSetup(NamedTuple):
    plan: ContactPlan
    settings: FlightSettings
    frame_bytes: int
    cipher: Cipher
    secrets: Mapping[str, bytes]
    """For each peer, the secret that authenticates their link."""
    pads: Mapping[str, bytes]
    """For each peer, key that their pool starts with."""
    bulk_bytes: int = 0
    """The size of the mission's usual large message."""


class Records(Protocol):
    """The part of a node's memory that survives a reset."""

    limit_bytes: float
    promised_bytes: int

    @property
    def size_bytes(self) -> int: ...
    def __contains__(self, key: object) -> bool: ...
    def put(self, key: str, value: bytes, parts: Sequence[Any]) -> None: ...
    def __getitem__(self, key: str) -> bytes: ...
    def __setitem__(self, key: str, value: bytes) -> None: ...
    def discard(self, key: str) -> None: ...
    def save(self, key: str, value: object) -> None: ...
    def value(self, key: str) -> Any: ...
    def load(self, key: str, value_type: type[T]) -> T | None: ...
    def next_number(self, key: str, count: int = 1) -> int: ...
    def numbered(self, prefix: str) -> list[str]: ...


class Context(Protocol):
    name: str
    index: int
    now_ns: int
    links: LinkSetup

    @property
    def store(self) -> Records: ...
    def emit(self, event: Event) -> None: ...
    def count(self, metric: Metric, amount: float = 1) -> None: ...
    def calling(self, plugin: Plugin, hook: str) -> AbstractContextManager[None]: ...


class Dispatcher(Protocol):
    """Decides for custody, and hears what becomes of each message."""

    def next_hop(self, parcel: Parcel) -> str | None: ...
    def settled_until_ns(self, parcel: Parcel) -> int: ...
    def inbox_overflow(self, message: PackedMessage) -> str | None: ...
    def note_hop(self, message: PackedMessage, peer: str) -> None: ...
    def drop(self, message: PackedMessage, reason: str) -> None: ...
