"""The built-in codecs."""

from flightsw import Codec, hookimpl
from flightsw_plugins.codecs.delta import Delta
from flightsw_plugins.codecs.floats import Float16, Float32, Float64
from flightsw_plugins.codecs.quantized import Quantized


@hookimpl
def codecs() -> list[type[Codec]]:
    return [Float16, Float32, Float64, Quantized, Delta]
