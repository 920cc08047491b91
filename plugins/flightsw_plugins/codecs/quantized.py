"""Whole models, quantised block by block."""

from dataclasses import dataclass
from typing import ClassVar

from flightsw import CodecContext, Floats, dequantize, option, quantize, quantized_size


@dataclass(frozen=True)
class Quantized:
    """Each parameter in `bits` bits of its block's largest magnitude."""

    name: ClassVar[str] = "quantized"
    bits: int = option(8, "Bits for each parameter.", ge=1, le=16)
    block: int = option(64, "Parameters that share a two-byte scale: a multiple of 8.", ge=8, le=1024)

    def __post_init__(self) -> None:
        quantized_size(0, self.bits, self.block)

    def encode(self, values: Floats, context: CodecContext) -> bytes:
        return quantize(values, self.bits, self.block)

    def decode(self, data: bytes, context: CodecContext) -> Floats:
        return dequantize(data, context.size, self.bits, self.block)
