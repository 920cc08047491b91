"""Whether larger clusters would reach enough satellites. Among many, they cost less than another router."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flightsw import Floats
from flightsw_ground.scenario.preparation import Flight

_AMPLE_SHARE = 0.95


def more_hops(flight: Flight, settings: Mapping[str, Any], starts_ns: Iterable[int]) -> dict[str, Any]:
    """The setting with which rounds that start at these times would, or none."""
    if settings["routing.protocol"] != "primary-secondary":
        return {}
    windows, has_rows = flight.sky.windows, [flight.mission.samples[name] > 0 for name in flight.sky.names]
    fewest = _fewest_crosslinks(windows, 1 + len(has_rows), starts_ns)[1:]
    hops = float(np.quantile(fewest[has_rows], _AMPLE_SHARE, method="higher"))
    if not settings["routing.max_hops"] < hops < settings["routing.hop_limit"]:
        return {}
    hop_s = 8 * flight.mission.model_bytes / windows["forward_bps"][windows["a"] > 0].min()
    return {"routing.max_hops": int(hops)} if hops * hop_s < settings["routing.max_latency_s"] else {}


def _fewest_crosslinks(windows: NDArray[Any], nodes: int, times_ns: Iterable[int]) -> Floats:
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
