"""Quantising and packing float64 values, and back, against the same bytes made with numpy."""

import numpy as np
import pytest

import flightsw
import payload_reference
from codec_support import ends
from flightsw_plugins.codecs import codecs

BLOCK = 64


@pytest.mark.parametrize("library", [flightsw, payload_reference], ids=["flightsw", "numpy"])
@pytest.mark.parametrize("bits", [4, 5, 8, 11])
@pytest.mark.parametrize("count", [256, 2**22])
@pytest.mark.parametrize("work", ["quantise", "restore", "round trip"])
def test_packing(benchmark, work, count, bits, library):
    benchmark.group = f"payload: {work}, {count} values, {bits} bits"
    values = np.random.default_rng(0).normal(size=count)
    data = library.quantize(values, bits, BLOCK)
    calls = {
        "quantise": lambda: library.quantize(values, bits, BLOCK),
        "restore": lambda: library.dequantize(data, count, bits, BLOCK),
        "round trip": lambda: library.dequantize(library.quantize(values, bits, BLOCK), count, bits, BLOCK),
    }
    benchmark.pedantic(calls[work], rounds=15, iterations=max(1, 2**16 // count), warmup_rounds=1)


@pytest.mark.parametrize("kind", codecs(), ids=lambda kind: kind.name)
def test_handout_and_reply(benchmark, kind):
    benchmark.group = "payload: a hand-out and its reply, 256 values"
    ground, satellite = ends(kind())
    model, step = np.random.default_rng(0).normal(size=(2, 256))

    def exchange():
        return ground.decode(satellite.encode(satellite.decode(ground.encode(model)) + step, trained=True))

    benchmark.pedantic(exchange, rounds=15, iterations=100)
