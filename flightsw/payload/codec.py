"""What a codec is. It turns a model into bytes once, at its source, and back once, at its destination.

Messages between two ends may be lost, or arrive late and out of order, and nothing acknowledges them end to
end. A codec that needs to know what its peer holds says so in its own bytes.
"""

from collections.abc import MutableMapping
from typing import ClassVar, Protocol

import numpy as np

from flightsw.units import Floats


class CodecContext(Protocol):
    """What a node tells its codec about one message."""

    @property
    def peer(self) -> str:
        """The far end: the destination when encoding, the source when decoding."""

    @property
    def size(self) -> int:
        """The number of parameters, which both ends know."""

    @property
    def initial(self) -> Floats:
        """The initial model, which every node is provisioned with."""

    @property
    def trained(self) -> bool:
        """When encoding: True if the model holds local updates, False if it is a global model handed out."""

    @property
    def state(self) -> MutableMapping[str, bytes]:
        """The node's codec memory. It is committed with the send or the arrival, and survives resets."""

    @property
    def rng(self) -> np.random.Generator:
        """A generator seeded for this message."""

    @property
    def room_bytes(self) -> int:
        """What fits the current or next contact and the key in hand."""


class Codec(Protocol):
    """A payload format, chosen by `codec` in the scenario's `[payload]` table."""

    name: ClassVar[str]

    def encode(self, values: Floats, context: CodecContext) -> bytes:
        """The bytes to send. Raises what `unsendable` gives for values that it cannot carry."""

    def decode(self, data: bytes, context: CodecContext) -> Floats:
        """`context.size` finite values. Raises `Refused` otherwise, and the message is dropped."""


def unsendable(values: Floats, limit: str) -> ValueError | OverflowError:
    """The error for values that are not all within a codec's limit.

    On `OverflowError` a node drops the model and accounts for it. It never offers one that is not finite.
    """
    if np.isfinite(values).all():
        return OverflowError(f"cannot send values past {limit}")
    return ValueError("cannot send values that are not finite")
