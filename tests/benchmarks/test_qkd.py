"""QKD's post-processing. Each benchmark records the bits that it made, so compare `bits` over the time."""

import itertools

import numpy as np
import pytest
from qiskit_aer import AerSimulator

from benchmark_support import alternating_calls_ms
from flightsw.quantum import binary_entropy
from flightsw_hil.quantum_circuits import bb84_circuit
from flightsw_plugins.security.qkd.protocols import BASES_RAD, Bb84
from flightsw_plugins.security.qkd.toeplitz import new_seed, toeplitz_hash
from quantum_rig import Rig, noisy_keys, reconcile, with_loss

BITS = 100_000


def test_final_key_beside_merely_sifted_bits_from_aer(record):
    """Ours is the whole pipeline at both ends. Aer runs one job: a circuit for each bit and pair of bases."""
    cases = list(itertools.product((0, 1), BASES_RAD, BASES_RAD))
    circuits, simulator = [bb84_circuit(*case) for case in cases], AerSimulator()

    def sift():
        result = simulator.run(circuits, shots=2 * BITS // len(cases), memory=True).result()
        kept = [result.data(index)["memory"] for index, (_, a, b) in enumerate(cases) if a == b]
        return np.array(kept).ravel() == "0x1"

    def make_key():
        return Rig(Bb84(exchange_bits=BITS), with_loss(25)).establish().shared_key()

    assert 8 * len(make_key()) >= len(sift()) == BITS
    record(f"BB84, {BITS:,} bits", "ms", at_least=2, **alternating_calls_ms(flightsw=make_key, aer=sift))


@pytest.mark.benchmark(group="BB84: one link's 512 bits")
def test_one_short_exchange(benchmark):
    assert benchmark(lambda: Rig(Bb84(), with_loss(37)).establish()).shared_key()


@pytest.mark.benchmark(group="Cascade at 2%")
@pytest.mark.parametrize("length", [16_384, 1_000_000])
def test_cascade(benchmark, length):
    cascade, questions = benchmark(reconcile, *noisy_keys(length, 0.02, 1), 0.02)
    efficiency = float(cascade.disclosed / (length * binary_entropy(0.02)))
    benchmark.extra_info.update(bits=length, efficiency=efficiency, round_trips=len(questions))
    assert efficiency <= 1.16


@pytest.mark.benchmark(group="Toeplitz hash")
@pytest.mark.parametrize("length", [10_000, 1_000_000])
def test_toeplitz(benchmark, length):
    bits, _ = noisy_keys(length, 0, 1)
    assert len(benchmark(toeplitz_hash, bits, new_seed(len(bits)), length // 2)) == length // 16
