"""Universal hashing by a random Toeplitz matrix, for verifying a key and for amplifying its privacy.

The matrix is [I | T]: the first `length` bits, plus T times the rest. That family is 2-universal like a
full Toeplitz matrix, and takes less work. T times a vector is a convolution, done by FFT in tiles so that
memory does not grow with the key. The diagonals of T are SHAKE-128 of a short public seed.
"""

from hashlib import shake_128

import numpy as np

from flightsw import Bits

SEED_BYTES = 16
FFT_POINTS = 1 << 16


def diagonals(seed: bytes, count: int) -> Bits:
    return np.unpackbits(np.frombuffer(shake_128(seed).digest(count // 8 + 1), np.uint8), count=count)


def toeplitz_hash(bits: Bits, seed: bytes, length: int) -> bytes:
    """Hash `bits` to `length` bits, which must be fewer."""
    hashed, rest = bits[:length].copy(), bits[length:]
    matrix = diagonals(seed, len(bits) - 1)  # T[row, column] = matrix[row - column + len(rest) - 1]
    points = min(FFT_POINTS, 1 << len(bits).bit_length())
    rows = min(length, max(points // 2, points - len(rest)))
    columns = points - rows + 1
    for column in range(0, len(rest), columns):
        piece = rest[column : column + columns]
        spectrum = np.fft.rfft(piece.astype(np.float64), points)
        for row in range(0, length, rows):
            tile = hashed[row : row + rows]
            first = row + len(rest) - column - len(piece)
            band = matrix[first : first + len(piece) + len(tile) - 1].astype(np.float64)
            sums = np.fft.irfft(np.fft.rfft(band, points) * spectrum)[len(piece) - 1 :][: len(tile)]
            tile ^= (sums + 0.5).astype(np.int32).astype(np.uint8) & 1
    return np.packbits(hashed).tobytes()
