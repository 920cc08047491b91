"""What learning sends: models, differences and other arrays, which the codec packs, and masked updates."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from flightsw.executive.blobs import BLOB_BYTES, Blob, Part
from flightsw.executive.values import Attachment
from flightsw.learning.tracing import ModelLabel
from flightsw.units import Floats

_NODE_BITS = 16


def update_id(node_index: int, serial: int) -> int:
    """Names one local training: a satellite's `serial`-th."""
    return serial << _NODE_BITS | node_index


def update_author(update: int) -> int:
    return update & (1 << _NODE_BITS) - 1


class MaskedForm(msgspec.Struct, frozen=True):
    size_bytes: int


PackedForm: TypeAlias = bool | bytes | tuple[int, ...] | MaskedForm
"""Whether a model is a difference; or its sum's terms; or an array's shape; or a masked update's size."""


class PackedValues(msgspec.Struct, array_like=True, frozen=True):
    """Any of them on a link, with its values as the codec's bytes."""

    payload: bytes
    samples: int = 0
    updates: tuple[int, ...] = ()
    round_number: int = 0
    form: PackedForm = False


class Outline(msgspec.Struct, array_like=True, frozen=True):
    """Any of them, from a link or the store, with its values left unread."""

    payload: msgspec.Raw
    samples: int = 0
    updates: tuple[int, ...] = ()
    round_number: int = 0
    form: PackedForm = False

    def holding(self, values: "NDArray[Any] | _InStore") -> "Model | CodecArray":
        if isinstance(self.form, MaskedForm):
            return Masked(values, self.samples, self.updates, self.round_number)  # type: ignore[arg-type]
        if isinstance(self.form, tuple):
            return CodecArray(
                np.reshape(values.read() if isinstance(values, _InStore) else values, self.form)
            )
        model_type = Difference if self.form is True else Model
        model = model_type(values, self.samples, self.updates, self.round_number)  # type: ignore[arg-type]
        model.terms = self.form if isinstance(self.form, bytes) else b""
        return model


class _InStore(msgspec.Struct, frozen=True):
    blob: Blob
    dtype: str

    def read(self) -> Floats:
        return self.blob.read().view(self.dtype)


decode_outline = msgspec.msgpack.Decoder(Outline).decode
_decode_stored = msgspec.msgpack.Decoder(tuple[str, bytes | int]).decode


class _Values(Attachment):
    """In the store, the payload is the values' dtype, and their bytes or the position of their blob."""

    __slots__ = ("_values",)
    _values: Floats | _InStore

    def pack(self, payload: Any) -> PackedValues:
        raise NotImplementedError

    def to_bytes(self, parts: list[Part] | None) -> bytes:
        values = self._values
        if parts is not None and isinstance(values, _InStore):
            parts.append(values.blob)
            return msgspec.msgpack.encode(self.pack((values.dtype, len(parts) - 1)))
        array = self._read()
        content = array.ravel().view(np.uint8).data
        if parts is not None and array.nbytes >= BLOB_BYTES:
            parts.append(content)
            return msgspec.msgpack.encode(self.pack((array.dtype.str, len(parts) - 1)))
        return msgspec.msgpack.encode(self.pack((array.dtype.str, content)))

    @classmethod
    def from_bytes(cls, data: bytes | msgspec.Raw, parts: Sequence[Blob]) -> Self:
        outline = decode_outline(data)
        dtype, content = _decode_stored(outline.payload)
        values = (
            _InStore(parts[content], dtype) if isinstance(content, int) else np.frombuffer(content, dtype)
        )
        return outline.holding(values)  # type: ignore[return-value]

    def _read(self) -> Floats:
        return self._values.read() if isinstance(self._values, _InStore) else self._values


class Model(_Values):
    """Read-only parameters, with the updates in them that have not been published yet.

    `samples` is the number of rows behind those updates, and so the model's weight in an average.
    `round_number` is that of the published model which they started from; the initial one has 0.
    A model may be a field of any `Message`, where the codec packs it, and a value in `node.state`.
    """

    # Not a dataclass, which msgspec would encode by itself and so bypass the codec.
    __slots__ = ("round_number", "samples", "terms", "updates")

    def __init__(
        self, parameters: Floats, samples: int = 0, updates: Iterable[int] = (), round_number: int = 0
    ) -> None:
        """A model of your own making has no updates. Use `with_parameters` to keep another's."""
        self._values = parameters if isinstance(parameters, _InStore) else read_only(parameters)
        self.samples = int(samples)
        """The rows behind its updates."""
        self.updates = tuple(updates)
        """The id of each local training in it."""
        self.round_number = int(round_number)
        """That of the published model which they started from."""
        self.terms = b""
        """On one from `begin_sum`: the terms of the secure sum that is to be trained from it."""

    @property
    def parameters(self) -> Floats:
        """One flat, read-only array, in float64 or float32. A large one is read from the store when used."""
        return self._read()

    @property
    def label(self) -> ModelLabel:
        """What the ground's account of a mission is told of it."""
        return ModelLabel(self.round_number, self.updates, isinstance(self, Difference))

    def with_parameters(self, parameters: Floats) -> Self:
        """The same updates, with other values."""
        return type(self)(parameters, self.samples, self.updates, self.round_number)

    def __sub__(self, base: "Model") -> "Difference":
        updates = (update for update in self.updates if update not in base.updates)
        samples = max(self.samples - base.samples, 0)
        return Difference(self.parameters - base.parameters, samples, updates, self.round_number)

    def __add__(self, difference: "Difference") -> Self:
        if not isinstance(difference, Difference):
            raise TypeError("Only a Difference can be added. To average models, use node.merge")
        updates = dict.fromkeys((*self.updates, *difference.updates))
        parameters, samples = self.parameters + difference.parameters, self.samples + difference.samples
        return type(self)(parameters, samples, updates, difference.round_number)

    def pack(self, payload: Any) -> PackedValues:
        form = isinstance(self, Difference) or self.terms or False
        return PackedValues(payload, self.samples, self.updates, self.round_number, form)

    def __repr__(self) -> str:
        contents = f"{len(self.updates)} updates, {self.samples} samples"
        return f"<{type(self).__name__} of round {self.round_number}: {contents}>"


class Difference(Model):
    """`trained - base`. It keeps the updates that made it, through `+`, `*`, `/` and `merge`."""

    __slots__ = ()
    __array_ufunc__ = None  # So that numpy leaves `array * difference` to us.

    def __mul__(self, factor: float | Floats) -> Self:
        return self.with_parameters(np.multiply(factor, self.parameters, dtype=self.parameters.dtype))

    def __truediv__(self, divisor: float | Floats) -> Self:
        return self.with_parameters(np.divide(self.parameters, divisor, dtype=self.parameters.dtype))

    def __neg__(self) -> Self:
        return self * -1

    __rmul__ = __mul__


class Masked(Model):
    """Updates as bytes that only a `Masking` can read. It goes wherever a model does, but past the codec."""

    __slots__ = ()

    def __init__(
        self, content: NDArray[np.uint8], samples: int = 0, updates: Iterable[int] = (), round_number: int = 0
    ) -> None:
        """The updates are named, so that each is still accounted for."""
        super().__init__(np.empty(0), samples, updates, round_number)
        self._values = content  # type: ignore[assignment]

    @property
    def content(self) -> NDArray[np.uint8]:
        """One flat array of bytes. A large one is read from the store when used."""
        return self._read()  # type: ignore[return-value]

    @property
    def parameters(self) -> Floats:
        """It has none that can be read, so this raises `TypeError`."""
        raise TypeError("A masked update has no parameters. Merge it, or on the ground call open_sum")

    @property
    def label(self) -> ModelLabel:
        """To the ground's account it is a difference, since it is never a published model."""
        return ModelLabel(self.round_number, self.updates, is_difference=True)

    def pack(self, payload: Any) -> PackedValues:
        values = self._values
        size_bytes = values.blob.reference.size_bytes if isinstance(values, _InStore) else len(values)
        return PackedValues(payload, self.samples, self.updates, self.round_number, MaskedForm(size_bytes))


class CodecArray(_Values):
    """Floats of any shape, as a field of a `Message`. They go through the codec, and count as payload."""

    __slots__ = ()

    def __init__(self, values: Floats) -> None:
        """It cannot be empty."""
        self._values = read_only(np.asarray(values, np.float64))
        if not self.values.size:
            raise ValueError("A CodecArray cannot be empty")

    @property
    def values(self) -> Floats:
        """The read-only array."""
        return self._read()

    def pack(self, payload: Any) -> PackedValues:
        return PackedValues(payload, form=self.values.shape)


def read_only(values: Floats) -> Floats:
    dtype: Any = np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64
    view: Floats = np.asarray(values, dtype).view()
    view.flags.writeable = False
    return view
