"""Whole models, quantised block by block, with no memory at either end.

A message opens with its width, which the sender may have narrowed to fit a contact, and a random tag, which
seeds stochastic rounding.
"""

from dataclasses import dataclass
from struct import Struct
from typing import Literal, NamedTuple, Self

import numpy as np

from flightsw import Codec, CodecContext, Floats, Refused, dequantize, option, quantize
from flightsw.payload import quantized_size

_HEADER = Struct("<BH")
_STATISTICS_BITS = 16


class Header(NamedTuple):
    """Three bytes: a kind and a width in four bits each, then the tag."""

    kind: int
    bits: int
    tag: int

    def pack(self) -> bytes:
        return _HEADER.pack(self.kind << 4 | self.bits - 1, self.tag)

    @classmethod
    def split(cls, data: bytes, kinds: int) -> tuple[Self, bytes]:
        """The header of a message of one of the first `kinds` kinds, and what follows it."""
        if len(data) < _HEADER.size:
            raise Refused("the model is shorter than its header")
        first, tag = _HEADER.unpack_from(data)
        if first >> 4 >= kinds:
            raise Refused("the model is of an unknown kind")
        return cls(first >> 4, (first & 15) + 1, tag), data[_HEADER.size :]


@dataclass(frozen=True)
class Quantized(Codec):
    """Each parameter in `bits` bits of its block's largest magnitude."""

    name = "quantized"
    takes_float32 = True
    bits: int = option(8, "Bits for each parameter.", ge=1, le=16)
    block: int = option(64, "Parameters that share a two-byte scale: a multiple of 8.", ge=8, le=1024)
    rounding: Literal["stochastic", "nearest"] = option(
        "stochastic", "Stochastic rounding is unbiased, so changes smaller than a step are not lost."
    )
    min_bits: int | None = option(
        None,
        "Narrow a model as far as this width, if it then fits the contact and the key in hand.",
        ge=1,
        le=16,
    )

    def __post_init__(self) -> None:
        quantized_size(0, self.bits, self.block)

    def encode(self, values: Floats, context: CodecContext) -> bytes:
        header = self._header(0, self.bits, len(values), 0, context)
        return header.pack() + self._quantize(values, header, context)

    def decode(self, data: bytes, context: CodecContext) -> Floats:
        header, body = Header.split(data, kinds=1)
        return self._dequantize(body, context.size, header, context)

    def _header(self, kind: int, bits: int, count: int, extra_bytes: int, context: CodecContext) -> Header:
        """A model that fits at no width has to wait in any case, so it keeps its precision."""
        if self.min_bits is not None and self.min_bits < bits:
            room_bytes = context.room_bytes - _HEADER.size - extra_bytes
            widths = range(self.min_bits, bits + 1)
            fitting = (width for width in widths if self._size(count, width, context) <= room_bytes)
            bits = max(fitting, default=bits)
        return Header(kind, bits, int(context.rng.integers(1, 1 << 16)))

    def _quantize(self, values: Floats, header: Header, context: CodecContext) -> bytes:
        parts, dither = _parts(len(values), header.bits, context), self._dither(header)
        return b"".join([quantize(values[part], bits, self.block, dither) for part, bits in parts])

    def _dequantize(self, body: bytes, count: int, header: Header, context: CodecContext) -> Floats:
        values, at = np.empty(count, context.initial.dtype), 0
        for part, bits in _parts(count, header.bits, context):
            size = part.stop - part.start
            data = body[at : (at := at + quantized_size(size, bits, self.block))]
            values[part] = dequantize(data, size, bits, self.block, self._dither(header))
        if at != len(body):
            raise Refused("the model has the wrong length")
        return values

    def _size(self, count: int, bits: int, context: CodecContext) -> int:
        parts = _parts(count, bits, context)
        return sum(quantized_size(part.stop - part.start, width, self.block) for part, width in parts)

    def _dither(self, header: Header) -> int:
        return header.tag if self.rounding == "stochastic" else 0


def _parts(count: int, bits: int, context: CodecContext) -> list[tuple[slice, int]]:
    """Each stretch of the values, with its width. A whole model's running statistics get the widest."""
    if count != context.size or not context.statistics:
        return [(slice(0, count), bits)]
    weights = count - context.statistics
    return [(slice(0, weights), bits), (slice(weights, count), _STATISTICS_BITS)]
