"""How far from the ground a constellation's satellites are, in crosslinks."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flightsw import Floats


def fewest_crosslinks(windows: NDArray[Any], nodes: int, times_ns: Iterable[int]) -> Floats:
    """For each node, from a satellite that is in a pass, at the best of some times. Infinite if never."""
    fewest = np.full(nodes, np.inf)
    for time_ns in times_ns:
        is_open = (windows["start_ns"] <= time_ns) & (time_ns < windows["end_ns"])
        a, b, reached = windows["a"][is_open], windows["b"][is_open], np.arange(nodes) == 0
        # The first step outwards is a pass, and no crosslink.
        for crosslinks in count():
            if not (crosses := reached[a] != reached[b]).any():
                break
            reached[a[crosses]] = reached[b[crosses]] = True
            fewest[reached] = fewest[reached].clip(max=crosslinks)
    return fewest
