from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import matmul_toeplitz

from flightsw_plugins.security.qkd import toeplitz
from flightsw_plugins.security.qkd.toeplitz import FFT_POINTS, diagonals, toeplitz_hash
from quantum_rig import noisy_keys


def by_scipy(bits, seed, length):
    matrix, corner = diagonals(seed, len(bits) - 1), len(bits) - length - 1
    product = matmul_toeplitz((matrix[corner:], matrix[corner::-1]), bits[length:].astype(float))
    return np.packbits(bits[:length] ^ np.rint(product).astype(int) % 2).tobytes()


@given(st.integers(1, 600), st.integers(1, 600), st.binary(max_size=4))
def test_one_tile(length, more, seed):
    bits, _ = noisy_keys(length + more, 0, length)
    assert toeplitz_hash(bits, seed, length) == by_scipy(bits, seed, length)


@pytest.mark.parametrize("length", [56, FFT_POINTS // 2 + 1, FFT_POINTS + 9, 2 * FFT_POINTS + 4])
def test_many_tiles(length):
    bits, _ = noisy_keys(2 * FFT_POINTS + 11, 0, 1)
    assert toeplitz_hash(bits, b"seed", length) == by_scipy(bits, b"seed", length)


def test_the_largest_sums_are_exact(monkeypatch):
    monkeypatch.setattr(toeplitz, "diagonals", lambda _, count: np.ones(count, np.uint8))
    for columns in FFT_POINTS - 201, FFT_POINTS - 200:
        expected = (b"\0" if columns % 2 else b"\xff") * 50
        assert toeplitz_hash(np.ones(400 + columns, np.uint8), b"", 400) == expected


def test_the_hash_of_a_difference_is_uniform_over_seeds():
    difference = np.zeros(40, np.uint8)
    difference[[1, 20, 21]] = 1
    hashes = Counter(toeplitz_hash(difference, seed.to_bytes(2), 2) for seed in range(1000))
    assert len(hashes) == 4
    assert all(200 < count < 300 for count in hashes.values())
