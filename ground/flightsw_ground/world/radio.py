"""The channel: frames take their size over the bit rate plus light time, and may be lost or damaged.

No frame crosses outside its window, or leaves without the charge for it. A transmitter sends one burst after
another, and on a half-duplex link the two ends take turns. Errors come from a stream for each directed link,
and never from the bytes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from flightsw import SECOND_NS, ContactPlan, stream
from flightsw.link.frames import split_run
from flightsw.plan import airtime_ns
from flightsw_ground.world.faults import InjectedFault
from flightsw_ground.world.orbits import Sky
from flightsw_ground.world.spacecraft import Fleet

_NEGLIGIBLE_BER = 1e-15
# In one second, two craft close by less than 30 km, which light crosses in this time.
_CLOSING_NS = 100_000


class Burst(NamedTuple):
    """Runs of frames as they leave the antenna, before any is lost."""

    handed_ns: int
    begin_ns: int
    rate_bps: float
    sender: int
    receiver: int
    runs: list[bytes]


Tap = Callable[[Burst], None]


class Transmission(NamedTuple):
    receiver: int
    sent_bytes: int
    airtime_ns: int
    light_ns: int
    arrival_ns: int
    burst: bytes
    """What arrives, which may be nothing."""


class Radio:
    def __init__(
        self, sky: Sky, seed: int, plan: ContactPlan, faults: Iterable[InjectedFault], fleet: Fleet
    ) -> None:
        self.tap: Tap | None = None
        self._sky = sky
        self._plan = plan
        self._fleet = fleet
        self._nearest: dict[int, tuple[int, int]] = {}
        self._seed = seed
        self._busy_until_ns: dict[tuple[int, int], int] = {}
        self._streams: dict[tuple[int, int], np.random.Generator] = {}
        self._outages: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for fault in faults:
            for window in self._windows_hit(fault):
                self._outages[window].append(fault.span_ns)

    def transmit(self, sender: int, now_ns: int, window: int, runs: list[bytes]) -> Transmission:
        a, b, _, start_ns, end_ns, forward_bps, reverse_bps, _, half_duplex = self._sky.windows.item(window)
        path = self._sky.path(window, now_ns)
        receiver, rate_bps, ber = (
            (b, forward_bps, path.forward_ber) if sender == a else (a, reverse_bps, path.reverse_ber)
        )
        transmitter = (window, a if half_duplex else sender)
        begin_ns = max(now_ns, start_ns, self._busy_until_ns.get(transmitter, 0))
        size_bytes = sum(map(len, runs))
        while runs and begin_ns + airtime_ns(size_bytes, rate_bps) + path.light_ns >= end_ns:
            runs[-1:] = split_run(runs[-1])
            size_bytes -= len(runs.pop())
        on_air_ns = airtime_ns(size_bytes, rate_bps)
        if runs and not self._fleet.transmit(sender, now_ns, receiver, begin_ns, begin_ns + on_air_ns):
            return Transmission(receiver, 0, 0, 0, now_ns, b"")
        self._busy_until_ns[transmitter] = begin_ns + on_air_ns
        arrival_ns = begin_ns + on_air_ns + path.light_ns
        if self.tap and runs:
            self.tap(Burst(now_ns, begin_ns, rate_bps, sender, receiver, runs))
        for first_ns, last_ns in self._outages.get(window, ()):
            if first_ns < arrival_ns and begin_ns < last_ns:
                runs = []
        link = self._sky.link(window)
        burst = self._impair((sender, receiver), runs, link.frame_loss, min(ber + link.bit_error_rate, 0.5))
        return Transmission(receiver, size_bytes, on_air_ns, path.light_ns, arrival_ns, burst)

    def first_arrival_ns(self, receiver: int, now_ns: int) -> int:
        """Nothing that is sent to a node from now on arrives before this."""
        valid_until_ns, light_ns = self._nearest.get(receiver, (0, 0))
        if valid_until_ns <= now_ns:
            name = self._plan.names[receiver]
            paths = [self._sky.path(each.window, now_ns) for each in self._plan.open(name, now_ns).values()]
            light_ns = min((path.light_ns - _CLOSING_NS for path in paths), default=SECOND_NS)
            valid_until_ns = min(now_ns + SECOND_NS, self._plan.next_change_ns(name, now_ns))
            self._nearest[receiver] = valid_until_ns, light_ns
        return min(now_ns + light_ns, valid_until_ns)

    def _impair(self, link: tuple[int, int], runs: list[bytes], loss: float, ber: float) -> bytes:
        if not loss and ber < _NEGLIGIBLE_BER:
            return b"".join(runs)
        if link not in self._streams:
            self._streams[link] = stream(self._seed, "radio", *link)
        rng = self._streams[link]
        if loss:
            frames = [frame for run in runs for frame in split_run(run)]
            runs = list(compress(frames, (rng.random(len(frames)) >= loss).tolist()))
        burst = b"".join(runs)
        return flip_bits(burst, int(rng.binomial(8 * len(burst), ber)), rng)

    def _windows_hit(self, fault: InjectedFault) -> list[int]:
        windows, (start_ns, end_ns) = self._sky.windows, fault.span_ns
        if fault.kind == "station-outage":
            hit = windows["station"] == [station.name for station in self._sky.stations].index(
                fault.station or ""
            )
        elif fault.kind == "link-outage":
            ends = [self._plan.index[name] for name in (fault.satellite, fault.peer) if name is not None]
            hit = np.all([(windows["a"] == end) | (windows["b"] == end) for end in ends], axis=0)
        else:
            return []
        return np.flatnonzero(hit & (windows["start_ns"] < end_ns) & (start_ns < windows["end_ns"])).tolist()


def flip_bits(data: bytes, count: int, rng: np.random.Generator) -> bytes:
    if not count:
        return data
    bits = rng.choice(8 * len(data), min(count, 8 * len(data)), replace=False)
    damaged = np.frombuffer(data, np.uint8).copy()
    np.bitwise_xor.at(damaged, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    return damaged.tobytes()
