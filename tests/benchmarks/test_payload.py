"""Quantising and packing float64 values, and back, against the same bytes made with numpy."""

import numpy as np
import pytest

import flightsw
import payload_reference
from benchmark_support import alternating_calls_ms
from codec_support import ends
from flightsw_plugins.codecs import codecs

BLOCK = 64


@pytest.mark.parametrize(
    ("count", "bits", "times"),
    [(2**22, 4, 4), (2**22, 8, 4), (2**22, 5, 15), (2**22, 11, 15), (256, 4, 2), (256, 5, 2), (256, 8, 2)],
)
def test_packing(record, count, bits, times):
    values = np.random.default_rng(0).normal(size=count)

    def round_trip(library):
        return lambda: library.dequantize(library.quantize(values, bits, BLOCK), count, bits, BLOCK)

    times_ms = alternating_calls_ms(flightsw=round_trip(flightsw), numpy=round_trip(payload_reference))
    record(f"Packing {count:,} values in {bits} bits, and back", "ms", at_least=times, **times_ms)


@pytest.mark.parametrize("kind", codecs(), ids=lambda kind: kind.name)
def test_handout_and_reply(benchmark, kind):
    benchmark.group = "payload: a hand-out and its reply, 256 values"
    ground, satellite = ends(kind())
    model, step = np.random.default_rng(0).normal(size=(2, 256))

    def exchange():
        return ground.decode(satellite.encode(satellite.decode(ground.encode(model)) + step, trained=True))

    benchmark.pedantic(exchange, rounds=15, iterations=100)
