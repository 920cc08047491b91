"""Values as bytes, for messages and for the store: MessagePack, with arrays and attachments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import msgspec
import numpy as np

from flightsw.executive.blobs import BLOB_BYTES, Blob, Part, as_bytes
from flightsw.executive.flash import Reference

T = TypeVar("T")
_ATTACHMENT_EXTENSION = 1
_ARRAY_EXTENSION = 2
_BYTES_EXTENSION = 3
_BUFFERS = (bytes, memoryview)


class Attachment(ABC):
    """A value that travels beside a message's body, so that it can be packed and accounted for."""

    __slots__ = ()
    types: ClassVar[dict[str, type["Attachment"]]] = {}

    def __init_subclass__(cls) -> None:
        cls.types[cls.__name__] = cls

    @property
    def label(self) -> object:
        """What the ground's account of a mission is told of it, as plain values."""
        return None

    @abstractmethod
    def to_bytes(self, parts: list[Part] | None) -> bytes:
        """Exactly, as MessagePack. It may add its bulk to `parts`, and refer to that by position."""

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes | msgspec.Raw, parts: Sequence[Blob]) -> Self: ...


def plain(value: object) -> object:
    """Lets numpy's numbers and arrays stand wherever msgspec wants Python's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(
        f"{type(value).__name__} cannot be kept here. Give numbers, text, arrays or containers of them"
    )


encode = msgspec.msgpack.Encoder(enc_hook=plain).encode


def encode_extension(value: object, parts: list[Part] | None = None) -> object:
    if isinstance(value, Attachment):
        fields: tuple[object, ...] = (type(value).__name__, value.to_bytes(parts))
        return msgspec.msgpack.Ext(_ATTACHMENT_EXTENSION, msgspec.msgpack.encode(fields))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        if parts is None or value.nbytes < BLOB_BYTES:
            fields = (value.dtype.str, value.shape, value.tobytes())
        else:
            fields = (value.dtype.str, value.shape, len(parts))
            parts.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return msgspec.msgpack.Ext(_ARRAY_EXTENSION, msgspec.msgpack.encode(fields))
    return plain(value)


def _decode_extension(parts: Sequence[Blob], code: int, data: memoryview) -> object:
    if code == _BYTES_EXTENSION:
        return as_bytes(parts[0].read().data)
    if code == _ARRAY_EXTENSION:
        dtype, shape, content = msgspec.msgpack.decode(data)
        content = parts[content].read() if isinstance(content, int) else content
        return np.frombuffer(content, dtype).reshape(shape).copy()
    name, content = msgspec.msgpack.decode(data)
    return Attachment.types[name].from_bytes(content, parts)


def encode_value(value: object, parts: list[Part] | None = None) -> bytes:
    """Given an empty list of `parts`, it puts what is large there as it is, and refers to that."""
    if parts is not None and isinstance(value, _BUFFERS) and (bulk := memoryview(value)).nbytes >= BLOB_BYTES:
        parts.append(bulk.cast("B"))
        value = msgspec.msgpack.Ext(_BYTES_EXTENSION, b"")
    return msgspec.msgpack.encode(value, enc_hook=lambda each: encode_extension(each, parts))


def fingerprint(value: object) -> object:
    """What tells whether a value has changed, without a copy of its bulk."""
    parts: list[Part] = []
    encoded = encode_value(value, parts)
    return encoded, [each.reference if isinstance(each, Blob) else Reference.of(each) for each in parts]


_decode_whole = msgspec.msgpack.Decoder(ext_hook=partial(_decode_extension, ())).decode


def decode_value(data: bytes, parts: Sequence[Blob] = ()) -> Any:
    if not parts:
        return _decode_whole(data)
    return msgspec.msgpack.decode(data, ext_hook=partial(_decode_extension, parts))


def attachments_in(data: bytes) -> list[tuple[type[Attachment], bytes]]:
    """The type and the bytes of each attachment in an encoded value. No blob is read."""
    found = []

    def note(code: int, extension: memoryview) -> None:
        if code == _ATTACHMENT_EXTENSION:
            name, content = msgspec.msgpack.decode(extension)
            found.append((Attachment.types[name], content))

    msgspec.msgpack.decode(data, ext_hook=note)
    return found


def decode_as(
    data: bytes,
    value_type: type[T],
    attachment_at: Callable[[Any, int], object] = lambda _, number: number,
    parts: Sequence[Blob] = (),
) -> T:
    """Where the annotations say an attachment and the data has a position, `attachment_at` gives it."""

    def restore(annotation: Any, value: Any) -> object:
        if getattr(annotation, "__origin__", annotation) is np.ndarray:
            return np.asarray(value)
        return attachment_at(annotation, value) if type(value) is int else value

    return msgspec.msgpack.decode(
        data, type=value_type, dec_hook=restore, ext_hook=partial(_decode_extension, parts)
    )
