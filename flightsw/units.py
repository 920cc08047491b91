"""Mission time is integer nanoseconds since the start."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""An array of float64."""
Ints: TypeAlias = NDArray[np.int64]
"""An array of int64."""

SECOND_NS = 1_000_000_000
"""One second."""
NEVER_NS = 2**63 - 1
"""A time that never comes: no deadline."""


def to_ns(seconds: float) -> int:
    """Seconds as mission time."""
    return whole_ns(seconds * SECOND_NS)


def whole_ns(time_ns: float) -> int:
    """Any number as a time that can be stored. One too large for that, such as infinity, is never."""
    if time_ns >= NEVER_NS:
        return NEVER_NS
    return -NEVER_NS if time_ns <= -NEVER_NS else round(time_ns)
