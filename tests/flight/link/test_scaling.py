"""The ground's work follows what changed, and not how many messages or links it holds."""

import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from flightsw import GROUND, SECOND_NS, ContactPlan
from flightsw.plan import WINDOW
from flightsw_plugins.routing.direct import Direct
from link_simulation import END_NS, LIGHT_NS, Relay, Ring

SERVED = 20


class Star(Ring):
    """The ground has a message for every satellite, and the first few are served, one every ten seconds."""

    def __init__(self, satellites, others_in_contact):
        super().__init__(2)
        windows = [(0, at, 10 * at * SECOND_NS, (10 * at + 5) * SECOND_NS) for at in range(1, satellites + 1)]
        if others_in_contact:
            # Their answers take an hour, so their transfers stay open throughout.
            windows[SERVED:] = [(0, at, 0, END_NS) for at in range(SERVED + 1, satellites + 1)]
        rows = [(*each, 1e6, 1e6, LIGHT_NS if each[2] else 1800 * SECOND_NS) for each in windows]
        names = [f"s{at}" for at in range(1, satellites + 1)]
        self.plan = self.mission.plan = ContactPlan(names, np.array(rows, WINDOW))
        self.relays = {at: Relay(self, at) for at in range(SERVED + 1)}
        self._node = SimpleNamespace(name=GROUND, plan=self.plan, now_ns=0)
        router, ground = Direct(), self.relays[0]
        ground.next_hop = lambda parcel: router.next_hop(self._at_present(), parcel)
        ground.settled_until_ns = lambda parcel: router.settled_until_ns(self._at_present(), parcel)

    def _at_present(self):
        self._node.now_ns = self.now_ns
        return self._node

    def _transmit(self, sender, window, frames):
        if window < SERVED:
            super()._transmit(sender, window, frames)


def link_calls(satellites, others_in_contact):
    star, calls = Star(satellites, others_in_contact), []
    for at in range(1, satellites + 1):
        star.send(0, at, 10)
    star.run(checked=False, until_ns=11 * SECOND_NS)

    def count(frame, event, _):
        if event in ("call", "c_call") and frame.f_globals["__name__"].startswith("flightsw.link"):
            calls.append(None)

    # Or the generators of an earlier star, as they are collected, would count as calls.
    gc.collect()
    sys.setprofile(count)
    try:
        star.run(checked=False, until_ns=(10 * SERVED + 6) * SECOND_NS)
    finally:
        sys.setprofile(None)
    assert [message.destination for _, message in star.arrivals] == list(range(1, SERVED + 1))
    assert len(star.relays[0].custody) == satellites - SERVED
    return len(calls)


@pytest.mark.parametrize(("many", "others_in_contact"), [(5000, False), (1000, True)])
def test_serving_a_satellite_takes_as_many_calls_among_thousands_as_among_100(many, others_in_contact):
    assert link_calls(many, others_in_contact) == link_calls(100, others_in_contact)
