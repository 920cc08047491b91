"""What the archive keeps of the account. Nodes are given by index."""

import msgspec

JOURNEYS_LOG, LOSSES_LOG, ACCOUNT_DOCUMENT = "journeys", "losses", "account"
DELIVERED, STILL_HELD = "delivered", "mission ended"


class Delay(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Why something waited, and at which node or link."""

    cause: str
    note: str
    """Words that can follow a duration, such as "on the air"."""
    node: int
    peer: int | None = None
    kind: str = ""
    """What picks the remedy: a `NoKey`'s cause, or which limit of a queue."""


class Leg(msgspec.Struct, array_like=True, gc=False):
    """A message's time at one node, and on the air to the next."""

    node: int
    waits: list[tuple[str, str, int]]
    """Each one's cause, note and milliseconds, in order."""


class JourneyRecord(msgspec.Struct, array_like=True, gc=False):
    type_name: str
    destination: int
    sent_ms: int
    end_ms: int
    size_bytes: int
    round_number: int
    updates: list[int]
    legs: list[Leg]
    ending: str
    """`DELIVERED`, `STILL_HELD`, or why it was dropped."""


class Loss(msgspec.Struct, array_like=True):
    """Something that a satellite would have given to a round."""

    satellite: int
    round_number: int
    time_s: float
    delay: Delay
    text: str
    updates: float = 1
    """How many it cost."""
    update: int | None = None
    is_estimate: bool = False
    """Whether it stands for what the whole mission would have gone on to do."""


class Stall(msgspec.Struct):
    since_s: float
    is_deadlock: bool
    """Whether it is proven that no more time would have helped."""
    lines: list[str]


class AccountDocument(msgspec.Struct):
    uses_crosslinks: bool
    stall: Stall | None = None
