"""Models as bytes: what a codec is, and the packing kernel that codecs build on."""

from flightsw.payload.codec import Codec, CodecContext, unsendable
from flightsw.payload.indices import indices_size, pack_indices, unpack_indices
from flightsw.payload.packing import dequantize, quantize, quantized_size

__all__ = [
    "Codec",
    "CodecContext",
    "dequantize",
    "indices_size",
    "pack_indices",
    "quantize",
    "quantized_size",
    "unpack_indices",
    "unsendable",
]
