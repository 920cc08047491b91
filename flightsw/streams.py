"""Random streams. Each is keyed by what it is for, so no draw depends on the order of any other."""

from hashlib import blake2b

import numpy as np


def stream(seed: int, purpose: str, *keys: str | int) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "training", satellite, round_number)`."""
    label = "\0".join(map(str, (seed, purpose, *keys)))
    return np.random.default_rng(int.from_bytes(blake2b(label.encode(), digest_size=16).digest()))
