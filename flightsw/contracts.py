"""What every plugin offers, and the contracts of the kinds that run a mission.

A contract is a base class. Its abstract methods and its attributes with no value are required, and the rest
are defaults. A plugin need not subclass its contract: it is given those defaults as it loads.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from flightsw.declarations import Event

if TYPE_CHECKING:
    from flightsw.learning.nodes import Node
    from flightsw.link.pools import KeyPool
    from flightsw.mission import Mission

E = TypeVar("E", bound=Event)


class Recorded(Protocol):
    """The events that one plugin has declared and emitted so far."""

    def by_node(self, event_type: type[E]) -> Mapping[str, Sequence[E]]:
        """Those of a type, in order, by the name of each node that has emitted one."""


class Figures(NamedTuple):
    """What a plugin adds to a run's results. Values are numbers, text or None."""

    summary: Mapping[str, Any] = {}
    """For `summary.json`, by name."""
    satellites: Mapping[str, Callable[[str], Any]] = {}
    """For `satellites.csv`, by column: a function of a satellite's name, which is called only at the end."""
    facts: Mapping[str, str] = {}
    """For the terminal and the report: a line of text, by a label of a word or two."""


class Plugin(ABC):
    """A frozen dataclass whose fields are its options. It keeps no state on itself, and may have handlers."""

    name: ClassVar[str]
    """What a scenario picks it by."""
    plugin_kind: ClassVar[str] = "plugin"
    """Set by its contract."""
    declares: ClassVar[tuple[object, ...]] = ()
    """Its `Event` types and `Metric`s, for the report and the reference."""
    runs_in_safe_mode: ClassVar[bool] = True
    """Whether its handlers are started on a satellite in safe mode."""

    @property
    def plugin_label(self) -> str:
        """Its kind and name, under which its state, events, metrics, CPU time and faults are kept."""
        return f"{self.plugin_kind} {self.name}"

    def prepare(self, mission: "Mission") -> Self:
        """On the ground, before launch: itself, or a copy with options filled in; or `InputError`."""
        return self

    def provision(self, mission: "Mission") -> Mapping[str, Mapping[str, bytes]]:
        """At launch: secrets and other `files` for some nodes, by node and then by name. None is archived."""
        return {}

    def figures(self, mission: "Mission", recorded: Recorded) -> Figures:
        """On the ground, whenever the summary is written: before launch, after each round, and at the end."""
        return Figures()


class OptionalPlugin(Plugin):
    """One that no key picks: all that are enabled fly."""

    table: ClassVar[str] = ""
    """The scenario table of its options, which plugins may share. Left out, its name."""
    enabled: bool = True
    """Declare it as `option(False, ...)` for `NAME.enabled`, or as a property of its other options."""
    example_options: ClassVar[Mapping[str, Any]] = {}
    """Where `enabled` is a property: options that make it true, for the conformance suite to fly it with."""


class Service(OptionalPlugin):
    """Handlers that run beside the chosen plugins, in safe mode too."""

    plugin_kind = "service"


class TrainingMode(Plugin):
    """Handlers that decide who trains what and when. One of them must publish a model for each round."""

    plugin_kind = "mode"
    runs_in_safe_mode = False
    default_router: ClassVar[str]
    """The router where a scenario names none."""
    default_settings: ClassVar[Mapping[str, Any]] = {}
    """Dotted scenario keys, with values that suit it better than the usual."""
    masks_updates: ClassVar[bool] = False
    """Whether it calls `begin_sum`, `mask` and `open_sum` in each round, as the secure sum needs."""

    def most_trainings(self, mission: "Mission") -> int:
        """How often one satellite may train in a mission. Pre-shared key and QPU time are planned by it."""
        return mission.settings.training.rounds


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


class Router(Plugin):
    """Decides who takes part in a round, and each message's next hop."""

    plugin_kind = "router"
    relays: ClassVar[bool] = True
    """Whether its messages may pass through other satellites."""

    @abstractmethod
    def clusters(self, node: "Node", deadline_ns: int) -> list[Cluster]:
        """On the ground, at a round's start: who can answer by the deadline, and through whom. Each once."""

    @abstractmethod
    def next_hop(self, node: "Node", parcel: Parcel) -> str | None:
        """The neighbour to hand a message to, now or in a later contact; None to hold it.

        It is asked again whenever this node's contacts change, until the message has left.
        """

    def settled_until_ns(self, node: "Node", parcel: Parcel) -> int:
        """When `next_hop` has just made a message wait: until when it would give the same answer.

        It is not asked meanwhile, unless a link is paused or resumes. That spares a node with thousands of
        waiting messages from reviewing them all at every contact. The default, 0, promises nothing.
        """
        return 0


class KeySource(Plugin):
    """Fills the key pools of links."""

    plugin_kind = "keys"
    preloaded_bytes: int | None = 0
    """Key that each link is given before launch."""
    uses_photons: ClassVar[bool] = False
    """Whether an eavesdropper on the quantum channel has anything to intercept."""
    computational: ClassVar[bool] = False
    """Whether its secrecy rests on a hard problem, which would make a one-time pad pointless."""

    @abstractmethod
    async def establish(self, node: "Node", pool: "KeyPool") -> None:
        """Agree key with `pool.peer`, whose handlers answer. Both ends `add` it; or raise `NoKey`.

        It is started at the end where a message waits for key, while the link is open.
        """


class Cipher(Plugin):
    """Seals one message for one hop. Key, nonce, addressing and replays are the link layer's business."""

    plugin_kind = "cipher"

    @property
    @abstractmethod
    def messages_per_key(self) -> int:
        """How many messages one draw from the pool may seal."""

    @abstractmethod
    def key_bytes(self, plaintext_bytes: int) -> int:
        """How much key to draw for a message."""

    @abstractmethod
    def seal(self, key: bytes, nonce: int, header: bytes, plaintext: bytes, now_ns: int) -> bytes:
        """Hide the plaintext, and bind the header to it. No nonce comes twice with one key."""

    @abstractmethod
    def open(self, key: bytes, nonce: int, header: bytes, sealed: bytes) -> bytes:
        """The plaintext; or raise `Refused` if anything was changed."""
