"""Updates as integers modulo a power of two, and the masks that are added to them.

Each satellite scales its update by its share of the round's whole weight. So the sum of any of them lies
within the range of one update, however many there are and whatever their weights, and cannot wrap.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from numpy.typing import NDArray

from flightsw import Floats

Vector: TypeAlias = NDArray[np.unsignedinteger[Any]]
MASK_FLOPS_PER_BYTE = 16
"""ChaCha20 takes about a thousand operations for a block of 64 bytes."""
_CHUNK = 1 << 16  # Values at a time, so that a large model needs no large temporary.


@dataclass(frozen=True)
class Quantiser:
    """Its vectors have one more value than the model: a 1, whose sum shows that the masks have cancelled."""

    bits: int
    limit: float
    """The largest change to a parameter."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"<u{self.bits // 8}")

    @property
    def step(self) -> float:
        """One bit is the sign, and one is room for every satellite's rounding."""
        return float(self.limit / 2 ** (self.bits - 2))

    def size_bytes(self, parameter_count: int) -> int:
        return (parameter_count + 1) * self.dtype.itemsize

    def quantise(
        self, trained: Floats, base: Floats, share: float, rng: np.random.Generator
    ) -> Vector | None:
        """`share` of the change, rounded at random so as to be unbiased; None if it is out of range."""
        vector = np.ones(len(base) + 1, self.dtype)
        for chunk in _chunks(len(base)):
            change = np.subtract(trained[chunk], base[chunk], dtype=np.float64)
            if not np.abs(change).max() <= self.limit:
                return None
            vector[chunk] = np.floor(change * (share / self.step) + rng.random(len(change))).astype(np.int64)
        return vector

    def mean(self, total: Vector, count: int, share: float) -> Floats | None:
        """From the sum of `count` vectors that have `share` of the weight; None if masks are left in it."""
        if total[-1] != count:
            return None
        mean: Floats = total[:-1].view(f"<i{self.dtype.itemsize}") * (self.step / share)
        return mean


def add_mask(vector: Vector, seed: bytes, sign: int) -> None:
    """Add or subtract a seed's key stream, in place. No seed serves twice, so the nonce can be zero."""
    stream = Cipher(ChaCha20(sha256(seed).digest(), bytes(16)), None).encryptor()
    combine = np.add if sign > 0 else np.subtract
    for chunk in _chunks(len(vector)):
        values = vector[chunk]
        combine(values, np.frombuffer(stream.update(bytes(values.nbytes)), vector.dtype), out=values)


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))
