"""A model in flight: its parameters, and which updates they hold."""

from collections.abc import Iterable

import msgspec
import numpy as np

from flightsw.units import Floats

_NODE_BITS = 16


def update_id(node_index: int, serial: int) -> int:
    """Names one local training: a satellite's `serial`-th."""
    return serial << _NODE_BITS | node_index


def update_author(update: int) -> int:
    return update & (1 << _NODE_BITS) - 1


class PackedModel(msgspec.Struct, array_like=True, frozen=True):
    """A model with its parameters as bytes: the codec's on a link, exact ones in the store."""

    payload: bytes
    samples: int
    updates: tuple[int, ...]
    round_number: int

    def unpack(self) -> "Model":
        return Model(np.frombuffer(self.payload), self.samples, self.updates, self.round_number)


class Model:
    """Read-only parameters, with the updates in them that have not been published yet.

    `samples` is the number of rows behind those updates, and so the model's weight in an average.
    `round_number` is that of the published model which they started from; the initial one has 0.
    A model may be a field of any `Message`, where the codec packs it, and a value in `node.state`.
    """

    # Not a dataclass, which msgspec would encode by itself and so bypass the codec.
    __slots__ = ("parameters", "round_number", "samples", "updates")

    def __init__(
        self, parameters: Floats, samples: int = 0, updates: Iterable[int] = (), round_number: int = 0
    ) -> None:
        self.parameters = np.asarray(parameters, dtype=np.float64).view()
        self.parameters.flags.writeable = False
        self.samples = int(samples)
        self.updates = tuple(updates)
        self.round_number = int(round_number)

    def with_parameters(self, parameters: Floats) -> "Model":
        return Model(parameters, self.samples, self.updates, self.round_number)

    def pack(self, payload: bytes | None = None) -> PackedModel:
        packed = self.parameters.tobytes() if payload is None else payload
        return PackedModel(packed, self.samples, self.updates, self.round_number)

    def __repr__(self) -> str:
        return f"<Model of round {self.round_number}: {len(self.updates)} updates, {self.samples} samples>"
