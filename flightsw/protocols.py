"""What the plugins that run a mission must offer.

Any of them may have handlers (`on_boot`, `on_timer`, `on_message`). Any plugin that flies may also have
`prepare(self, mission)`, which runs on the ground before launch: it raises `InputError` if the mission
makes no sense for it, and may return a copy of itself with options filled in (a ring's order, say).
"""

from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

if TYPE_CHECKING:
    from flightsw.executive.node import Node
    from flightsw.link.pools import KeyPool


class Cluster(NamedTuple):
    """A satellite that the ground can reach, and the others that take part through it, in chain order."""

    primary: str
    members: tuple[str, ...] = ()


class Parcel(NamedTuple):
    """What a router is told of a message."""

    source: str
    destination: str
    size_bytes: int
    hops: int
    """How many it has made."""
    expires_ns: int
    avoid: frozenset[tuple[str, str]]
    """Links found silent or without key, here or on the way, each in both directions."""
    id: tuple[int, int, int] | None = None
    """The same each time that a message is asked about; None where nothing is being sent yet."""


class TrainingMode(Protocol):
    """Handlers that decide who trains what and when. One of them must publish a model for each round.

    It may also have `default_settings`: dotted scenario keys, with values that suit it better than the usual.
    """

    name: ClassVar[str]
    default_router: ClassVar[str]


class Router(Protocol):
    name: ClassVar[str]

    def clusters(self, node: "Node", deadline_ns: int) -> list[Cluster]:
        """On the ground, at a round's start: who can answer by the deadline, and through whom. Each once."""

    def next_hop(self, node: "Node", parcel: Parcel) -> str | None:
        """The neighbour to hand a message to, now or in a later contact; None to hold it.

        It is asked again whenever this node's contacts change, until the message has left.
        """


class KeySource(Protocol):
    """Fills the key pools of links. With `preloaded_bytes`, each link is given that much before launch."""

    name: ClassVar[str]

    async def establish(self, node: "Node", pool: "KeyPool") -> None:
        """Agree key with `pool.peer`, whose handlers answer. Both ends `add` it; or raise `NoKey`.

        It is started at the end where a message waits for key, while the link is open.
        """


class Cipher(Protocol):
    """Seals one message for one hop. Key, nonce, addressing and replays are the link layer's business."""

    name: ClassVar[str]

    @property
    def messages_per_key(self) -> int:
        """How many messages one draw from the pool may seal."""

    def key_bytes(self, plaintext_bytes: int) -> int:
        """How much key to draw for a message."""

    def seal(self, key: bytes, nonce: int, header: bytes, plaintext: bytes, now_ns: int) -> bytes:
        """Hide the plaintext, and bind the header to it. No nonce comes twice with one key."""

    def open(self, key: bytes, nonce: int, header: bytes, sealed: bytes) -> bytes:
        """The plaintext; or raise `Refused` if anything was changed."""


class Service(Protocol):
    """Handlers that run on every mission, in safe mode too. Its options are a table named after it."""

    name: ClassVar[str]
