"""What a codec is. It turns a model into bytes once, at its source, and back once, at its destination.

Messages between two ends may be lost, or arrive late and out of order, and nothing acknowledges them end to
end. A codec that needs to know what its peer holds says so in its own bytes.
"""

import math
from abc import abstractmethod
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from flightsw.contracts import Plugin
from flightsw.units import Floats

if TYPE_CHECKING:
    from flightsw.learning.nodes import Node


class CodecContext:
    """What a node tells its codec about one model, difference or array."""

    content: Literal["model", "difference", "array"] = "model"
    """Which of them it is."""
    peer: str
    """The far end: the destination when encoding, the source when decoding."""
    size: int
    """The number of values, which both ends know."""
    statistics: int = 0
    """How many of the last are running statistics, which bear far less rounding than weights."""
    initial: Floats
    """What both ends can measure from: the initial model, or zeros for a difference or an array."""
    trained: bool
    """True if it holds local updates, False if it is a global model handed out."""
    state: MutableMapping[str, bytes]
    """The codec's `state` on this node. It is committed with the send or the arrival."""
    node: "Node"
    """This node, for a codec that needs a device."""
    ready_ns: int = 0
    """A codec may set this to hold the message back until then."""

    @property
    def rng(self) -> np.random.Generator:
        """A generator seeded for this message and this node."""
        raise NotImplementedError

    @property
    def room_bytes(self) -> int:
        """What fits the current or next contact and the key in hand."""
        raise NotImplementedError


class Codec(Plugin):
    """A payload format."""

    plugin_kind = "codec"
    takes_float32: ClassVar[bool] = False
    """Whether it is given a float32 model as it is, which saves memory. Otherwise it gets float64."""

    @property
    def overhead_bytes(self) -> int:
        """What a model may take beyond four bytes a parameter, for planning."""
        return 0

    @abstractmethod
    def encode(self, values: Floats, context: CodecContext) -> bytes:
        """The bytes to send. Raises what `unsendable` gives for values that it cannot carry."""

    @abstractmethod
    def decode(self, data: bytes, context: CodecContext) -> Floats:
        """`context.size` finite values. Raises `Refused` otherwise, and the message is dropped."""


def all_finite(values: Floats) -> bool:
    """Whether no value is infinite or NaN."""
    # Their sum of squares tells in one pass, with no array of flags, unless it overflows.
    return math.isfinite(np.vdot(values, values)) or bool(np.isfinite(values).all())


def unsendable(values: Floats, limit: str) -> ValueError | OverflowError:
    """The error for values that are not all within a codec's limit.

    On `OverflowError` a node drops the model and accounts for it. It never offers one that is not finite.
    """
    if all_finite(values):
        return OverflowError(f"cannot send values past {limit}")
    return ValueError("cannot send values that are not finite")
