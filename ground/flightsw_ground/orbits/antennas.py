"""Which passes get an antenna. A gateway has only so many, and a satellite uses one gateway at a time.

A satellite keeps its antenna to the end of the pass, unless that is longer than a turn: from a high orbit it
would otherwise hold it for good. Of those that wait, the one that has used up the fewest turns goes first,
and then the one whose pass lasts longest.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from flightsw_ground.orbits.search import SPAN, Spans
from flightsw_ground.orbits.settings import GroundLinkSettings, Station

_RELEASE, _OFFER, _SERVE = range(3)  # the order of events at one time


def assign_antennas(
    passes: Spans, satellites: int, stations: Sequence[Station], ground: GroundLinkSettings
) -> Spans:
    events = [
        (start_s, _OFFER, body, satellite, end_s) for satellite, body, start_s, end_s in passes.tolist()
    ]
    heapq.heapify(events)
    spare = {body: station.antennas for body, station in enumerate(stations, satellites)}
    waiting: dict[int, list[tuple[int, float, int]]] = {body: [] for body in spare}
    busy_until_s, turns = [0.0] * satellites, [0] * satellites
    served = []
    while events:
        now_s, event, body, satellite, end_s = heapq.heappop(events)
        queue = waiting[body]
        if event == _RELEASE:
            spare[body] += 1
        elif event == _OFFER:
            heapq.heappush(queue, (turns[satellite], -end_s, satellite))
        if event != _SERVE and spare[body]:
            heapq.heappush(events, (now_s, _SERVE, body, 0, 0.0))
        while event == _SERVE and spare[body] and queue:
            _, minus_end_s, satellite = heapq.heappop(queue)
            end_s = -minus_end_s
            if busy_until_s[satellite] <= now_s and (now_s == 0 or now_s + ground.acquisition_s < end_s):
                busy_until_s[satellite] = until_s = min(end_s, now_s + ground.acquisition_s + ground.turn_s)
                turns[satellite] += until_s < end_s
                spare[body] -= 1
                served.append((satellite, body, now_s, until_s))
                heapq.heappush(events, (until_s, _RELEASE, body, 0, 0.0))
            if now_s < busy_until_s[satellite] < end_s:
                heapq.heappush(events, (busy_until_s[satellite], _OFFER, body, satellite, end_s))
    return _merged(np.array(sorted(served), SPAN))


def _merged(turns: Spans) -> Spans:
    """One turn straight after another, on the same gateway, is one contact and needs no new acquisition."""
    earlier, later = turns[:-1], turns[1:]
    first = np.ones(len(turns), bool)
    first[1:] = (earlier[["a", "b"]] != later[["a", "b"]]) | (earlier["end_s"] != later["start_s"])
    contacts = turns[first]
    contacts["end_s"] = turns["end_s"][np.roll(first, -1)]
    return contacts
