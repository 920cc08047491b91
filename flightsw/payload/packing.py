"""The payload kernel's Python face. The C trusts its arguments, so all are checked here.

Counts and widths come from the caller and never from the data: bytes of any other length than they imply
are refused before anything is allocated. kernel.c describes the format.
"""

import numpy as np

from flightsw.errors import Refused
from flightsw.payload._kernel import ffi, lib
from flightsw.units import Floats

_buffer = ffi.from_buffer
_BYTES, _DOUBLES = ffi.typeof("uint8_t[]"), ffi.typeof("double[]")
_WIDTHS = range(1, 17)
_BLOCKS = range(8, lib.PAYLOAD_MAX_BLOCK + 1, 8)


def quantized_size(count: int, bits: int, block: int) -> int:
    """The bytes that `quantize` makes of `count` values."""
    if bits not in _WIDTHS:
        raise ValueError(f"bits is {bits}: choose a width from 1 to {_WIDTHS[-1]}")
    if block not in _BLOCKS:
        raise ValueError(f"block is {block}: choose a multiple of 8 from 8 to {_BLOCKS[-1]}")
    return 2 * -(-count // block) + (count * bits + 7) // 8


def quantize(values: Floats, bits: int, block: int, dither: int = 0) -> bytes:
    """Round each value to `bits` bits of its block's largest magnitude, and pack them.

    A `dither` from 1 to 2**32 - 1 seeds unbiased stochastic rounding; 0 rounds to the nearest level.
    """
    values = np.ascontiguousarray(values, np.float64)
    data = np.empty(quantized_size(values.size, bits, block), np.uint8)
    if not lib.payload_quantize(
        _buffer(_DOUBLES, values), values.size, bits, block, dither, _buffer(_BYTES, data)
    ):
        raise ValueError("cannot quantise values that are not finite, or are past 2**1000")
    return data.tobytes()


def dequantize(data: bytes, count: int, bits: int, block: int, dither: int = 0) -> Floats:
    """The `count` values that `quantize` packed with the same settings."""
    source, size = _buffer(_BYTES, data), quantized_size(count, bits, block)
    if len(source) != size:
        raise Refused(f"{count} values of {bits} bits take {size} bytes, not {len(source)}")
    values = np.empty(count)
    if not lib.payload_dequantize(source, count, bits, block, dither, _buffer(_DOUBLES, values)):
        raise Refused("a block's scale is out of range")
    return values
