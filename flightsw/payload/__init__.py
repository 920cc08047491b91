"""Models as bytes: what a codec is, and the packing kernel that codecs build on."""

from flightsw.payload.codec import (
    Codec as Codec,
    CodecContext as CodecContext,
    all_finite as all_finite,
    unsendable as unsendable,
)
from flightsw.payload.indices import (
    indices_size as indices_size,
    pack_indices as pack_indices,
    unpack_indices as unpack_indices,
)
from flightsw.payload.packing import (
    dequantize as dequantize,
    quantize as quantize,
    quantized_size as quantized_size,
)
