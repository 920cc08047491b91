"""Shamir's secret sharing over GF(65521), with each share encrypted for its holder by a one-time pad.

A secret is an array of field elements, and each element has a polynomial of its own. Holder h, from 0, has
its value at h + 1. Any `threshold - 1` shares may be chosen at random, so the first holders' shares are just
their pads, and only the others' need to be sent.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import shake_256
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

PRIME = 65521
Elements: TypeAlias = NDArray[np.int64]


def derive(key: bytes, shape: tuple[int, ...]) -> Elements:
    """Elements that look random without the key. Each is reduced from 64 bits, so none is likelier."""
    words = np.frombuffer(shake_256(key).digest(8 * prod(shape)), "<u8")
    elements: Elements = (words % PRIME).astype(np.int64)
    return elements.reshape(shape)


def to_bytes(elements: Elements) -> bytes:
    return (elements % PRIME).astype("<u2").tobytes()


def from_bytes(data: bytes) -> Elements:
    return np.frombuffer(data, "<u2").astype(np.int64)


def split(secret: Elements, pads: Elements, threshold: int) -> Elements:
    """The encrypted shares of the holders from `threshold - 1` on. `pads` has a row for every holder."""
    known = np.concatenate([secret[np.newaxis], pads[: threshold - 1]])
    shares = _interpolate(tuple(range(threshold)), known, tuple(range(threshold, len(pads) + 1)))
    return (shares - pads[threshold - 1 :]) % PRIME


def recover(encrypted: Elements, holders: Sequence[int], pads: Elements) -> Elements:
    """The secret, from what `split` gave and the pads of exactly `threshold` holders."""
    unsent = np.zeros((len(holders) - 1, *encrypted.shape[1:]), np.int64)
    shares = pads + np.concatenate([unsent, encrypted])[list(holders)]
    secret: Elements = _interpolate(tuple(holder + 1 for holder in holders), shares, (0,))[0]
    return secret


def _interpolate(points: tuple[int, ...], values: Elements, at: tuple[int, ...]) -> Elements:
    return np.tensordot(_lagrange(points, at), values, axes=1) % PRIME


@lru_cache(maxsize=16)
def _lagrange(points: tuple[int, ...], at: tuple[int, ...]) -> Elements:
    def basis(point: int, x: int) -> int:
        others = [each for each in points if each != point]
        return (
            prod(x - each for each in others) * pow(prod(point - each for each in others), -1, PRIME) % PRIME
        )

    return np.array([[basis(point, x) for point in points] for x in at], np.int64)
