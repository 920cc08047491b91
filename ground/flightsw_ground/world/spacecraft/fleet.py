"""All the spacecraft, on the mission's clock. Nodes go by their index; the ground, 0, has no limits."""

import heapq
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from flightsw import SECOND_NS, Floats
from flightsw_ground.world.orbits import Sky
from flightsw_ground.world.spacecraft.battery import WATT_HOUR_J
from flightsw_ground.world.spacecraft.eclipses import find_shadows
from flightsw_ground.world.spacecraft.spacecraft import Spacecraft
from flightsw_ground.world.spacecraft.timeline import Hardware, plan_timelines
from flightsw_ground.world.spacecraft.usage import SpacecraftUsage, charge_remedies, heat_remedies, usage_of

Sample = tuple[float, bytes, bytes]
"""A time in seconds, then every satellite's charge in Wh (NaN if unlimited) and temperature, as float32."""

_SAMPLE_NS = 120 * SECOND_NS
_MOST_VALUES = 1_000_000
_SAMPLER = 0


class Fleet:
    def __init__(self, sky: Sky, hardware: Sequence[Hardware], duration_ns: int) -> None:
        """`hardware` is each satellite's, in the order of the sky's names."""
        shadows = find_shadows(sky)
        timelines = plan_timelines(sky, hardware, shadows)
        self.crafts = {
            index: Spacecraft(own, timeline, partial(self._schedule, index))
            for index, (own, timeline) in enumerate(zip(hardware, timelines, strict=True), 1)
        }
        self.tap: Callable[[Sample], None] | None = None
        self._is_limited = np.array([craft.battery.is_limited for craft in self.crafts.values()])
        self._eclipses = shadows.eclipses
        self._periods_s = [place.period_ns / SECOND_NS for place in sky.places]
        self._sample_ns = max(_SAMPLE_NS, duration_ns * len(hardware) // _MOST_VALUES)
        self._times_s: list[float] = []
        self._drawn_j: list[Floats] = []
        self._usage: dict[int, SpacecraftUsage] = {}
        self._longest_eclipses_s = np.zeros(len(hardware))
        self._due = [(0, index) for index in (_SAMPLER, *self.crafts)]
        """A heap. Entries that no longer match a spacecraft's `next_ns` are skipped."""

    @property
    def next_ns(self) -> int:
        """When `advance` is next due."""
        return self._due[0][0]

    def advance(self) -> int | None:
        """Do what is due at `next_ns`. Returns a node if that changes what it may run."""
        now_ns, index = heapq.heappop(self._due)
        if index == _SAMPLER:
            self._sample(now_ns)
            self._schedule(_SAMPLER, now_ns + self._sample_ns)
        elif (craft := self.crafts[index]).next_ns == now_ns:
            craft.settle(now_ns)
            if craft.changes:
                return index
        return None

    def transmit(self, sender: int, now_ns: int, peer: int, begin_ns: int, end_ns: int) -> bool:
        return not sender or self.crafts[sender].transmit(now_ns, peer, begin_ns, end_ns)

    def terminal_may_run(self, index: int, now_ns: int, duration_ns: int) -> bool:
        return not index or self.crafts[index].terminal_may_run(now_ns, duration_ns)

    def run_terminal(self, index: int, now_ns: int, start_ns: int, end_ns: int) -> None:
        """Book one terminal's draw."""
        # A peer may ask for it, when this node's next step has been begun early with the charge as it stood.
        # No step is begun a whole second early, so the draw is put off until then.
        delay_ns = max(now_ns + SECOND_NS - start_ns, 0)
        if index and start_ns < end_ns:
            self.crafts[index].run_terminal(start_ns + delay_ns, end_ns + delay_ns)

    def land(self, now_ns: int) -> None:
        """The mission has ended, so `usage` and `remedies` may be asked."""
        for craft in self.crafts.values():
            craft.settle(now_ns)
        self._sample(now_ns)
        satellite, start_ns, end_ns, _ = self._eclipses
        np.maximum.at(self._longest_eclipses_s, satellite, (end_ns - start_ns) / SECOND_NS)
        flown_s = (np.minimum(end_ns, now_ns) - start_ns).clip(0) / SECOND_NS
        eclipse_s = np.bincount(satellite, flown_s, len(self.crafts)).tolist()
        times_s, drawn_j = np.array(self._times_s), np.array(self._drawn_j).T
        for at, (index, craft) in enumerate(self.crafts.items()):
            orbit_power_w = _orbit_power_w(times_s, drawn_j[at], self._periods_s[at], craft.power.idle_w)
            self._usage[index] = usage_of(craft, now_ns, orbit_power_w, float(eclipse_s[at]))

    def usage(self, index: int) -> SpacecraftUsage:
        return self._usage[index]

    def remedies(self, index: int, cause: Literal["charge", "heat"]) -> dict[str, float]:
        """The settings that together should keep a satellite from shedding. Empty if it did not."""
        craft, usage = self.crafts[index], self._usage[index]
        if cause == "heat":
            return heat_remedies(craft, usage)
        return charge_remedies(craft, usage, self._periods_s[index - 1], self._longest_eclipses_s[index - 1])

    def _schedule(self, index: int, time_ns: int) -> None:
        heapq.heappush(self._due, (time_ns, index))

    def _sample(self, now_ns: int) -> None:
        time_s, crafts = now_ns / SECOND_NS, self.crafts.values()
        self._times_s.append(time_s)
        self._drawn_j.append(np.array([craft.battery.drawn_by(now_ns) for craft in crafts]))
        if self.tap:
            charges_j = np.array([craft.battery.charge_at(now_ns) for craft in crafts])
            charges_wh = np.where(self._is_limited, charges_j / WATT_HOUR_J, np.nan)
            temperatures_c = np.array([craft.body.celsius_at(now_ns) for craft in crafts], "<f4")
            self.tap((time_s, charges_wh.astype("<f4").tobytes(), temperatures_c.tobytes()))


def _orbit_power_w(times_s: Floats, drawn_j: Floats, period_s: float, idle_w: float) -> float:
    """The highest mean over one orbit. A mission that is shorter is taken to idle for the rest of it."""
    if times_s[-1] <= period_s:
        return float(drawn_j[-1] + idle_w * (period_s - times_s[-1])) / period_s
    starts_s = np.minimum(times_s, times_s[-1] - period_s)
    orbits_j = np.interp(starts_s + period_s, times_s, drawn_j) - np.interp(starts_s, times_s, drawn_j)
    return float(orbits_j.max()) / period_s
