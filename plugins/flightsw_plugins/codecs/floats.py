"""Models as little-endian IEEE 754 numbers, with no header and no memory."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from flightsw import Codec, CodecContext, Floats, Refused
from flightsw.payload import all_finite, unsendable


@dataclass(frozen=True)
class _Ieee754(Codec):
    takes_float32 = True
    dtype: ClassVar[np.dtype[np.floating]]

    def encode(self, values: Floats, context: CodecContext) -> bytes:
        with np.errstate(over="ignore"):
            narrowed = values.astype(self.dtype, copy=False)
        if not all_finite(narrowed):
            raise unsendable(values, f"the range of {self.name}")
        return narrowed.tobytes()

    def decode(self, data: bytes, context: CodecContext) -> Floats:
        if len(data) != context.size * self.dtype.itemsize:
            raise Refused(f"{len(data)} bytes are not {context.size} values of {self.name}")
        narrowed = np.frombuffer(data, self.dtype)
        if not all_finite(narrowed):
            raise Refused("the model holds values that are not finite")
        return narrowed.astype(context.initial.dtype)


class Float16(_Ieee754):
    """Two bytes a parameter: three significant digits, up to 65,504."""

    name = "float16"
    dtype = np.dtype("<f2")


class Float32(_Ieee754):
    """Four bytes a parameter: the usual baseline."""

    name = "float32"
    dtype = np.dtype("<f4")


class Float64(_Ieee754):
    """Eight bytes a parameter: the model arrives exactly as it left."""

    name = "float64"
    dtype = np.dtype("<f8")
