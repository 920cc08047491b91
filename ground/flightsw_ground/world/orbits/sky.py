"""The sky as the emulator sees it: the windows in which links carry frames, and the path of each at any time.

Node 0 is the ground, and every gateway is one of its antennas. Satellite i of `names` is node i + 1.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import timedelta

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flightsw import SECOND_NS, Floats, Topology
from flightsw.learning.partition import Orbits
from flightsw.orbits import subpoints_deg
from flightsw_ground.world.orbits import earth
from flightsw_ground.world.orbits.antennas import assign_antennas
from flightsw_ground.world.orbits.budget import LIGHT_KM_S
from flightsw_ground.world.orbits.constellation import Constellation
from flightsw_ground.world.orbits.crosslinks import plan_crosslinks
from flightsw_ground.world.orbits.ephemeris import Ephemeris, dot
from flightsw_ground.world.orbits.passes import find_passes
from flightsw_ground.world.orbits.radios import RadioLink, Radios
from flightsw_ground.world.orbits.search import Spans, greatest_range_km, join, spans

WINDOW = np.dtype(
    [
        ("a", np.int32),
        ("b", np.int32),
        ("station", np.int32),
        ("start_ns", np.int64),
        ("end_ns", np.int64),
        ("forward_bps", np.int64),
        ("reverse_bps", np.int64),
        ("light_ns", np.int64),
        ("half_duplex", np.bool_),
    ]
)
"""Nodes a < b; the gateway's index, or -1; forward is from a to b; `light_ns` bounds the whole window."""

_LIGHT_NS_KM = SECOND_NS / LIGHT_KM_S
_RANGE_OVERSHOOT = 1.003  # a range can peak between samples


class Path(msgspec.Struct, frozen=True, gc=False):
    """The error rates are the link budget's alone, without `links.bit_error_rate`."""

    range_m: float
    light_ns: int
    elevation_deg: float | None
    """None between satellites, to a relay, and where the Earth is taken not to block."""
    forward_ber: float
    reverse_ber: float


class Sky:
    def __init__(self, flying: Constellation, windows: NDArray[np.void], notes: Sequence[str]) -> None:
        self.start = flying.start
        self.names = flying.names
        self.places = flying.places
        self.elements = flying.elements
        self.left_out = flying.left_out
        self.orbit_texts = flying.orbit_texts
        self.notes = [*flying.notes, *notes]
        self.stations = flying.stations
        self.windows = windows
        self.ephemeris = flying.ephemeris
        """Satellite i of `names` is its body i, and the stations follow."""
        radios = flying.radios
        self._overhead = radios.shared.always_connected
        self._ends = windows[["a", "b", "station"]]
        ground = windows["a"] == 0
        self._links = radios.links
        self._link_of = radios.index(
            np.where(ground, windows["b"], windows["a"]) - 1,
            np.where(ground, len(self.names) + windows["station"], windows["b"] - 1),
        )
        self._sites = [earth.site_km(each) if each.orbit_km is None else None for each in self.stations]
        self._zeniths = [
            earth.zenith(station) if radios.shared.line_of_sight and not station.in_space else None
            for station in self.stations
        ]

    def link(self, window_index: int) -> RadioLink:
        """The radios at the two ends of a window. Forward is from its node a to its node b."""
        return self._links[self._link_of.item(window_index)]

    def path(self, window_index: int, time_ns: int) -> Path:
        a, b, station = self._ends.item(window_index)
        time_s = time_ns / SECOND_NS
        there = self.ephemeris.position_km(b - 1, time_s)
        if not a and self._overhead:
            range_km = abs(math.hypot(*there) - earth.RADIUS_KM)
            return Path(range_km * 1000, round(range_km * _LIGHT_NS_KM), 90.0, 0.0, 0.0)
        if a:
            here, up = self.ephemeris.position_km(a - 1, time_s), None
        else:
            here = self._sites[station] or self.ephemeris.position_km(len(self.names) + station, time_s)
            up = self._zeniths[station]
        x, y, z = there[0] - here[0], there[1] - here[1], there[2] - here[2]
        range_km = (
            math.hypot(x, y, z) or 1e-3
        )  # two element sets may be the same, as those of docked craft are
        elevation_deg = (
            math.degrees(math.asin(min((x * up[0] + y * up[1] + z * up[2]) / range_km, 1))) if up else None
        )
        link = self.link(window_index)
        return Path(
            range_km * 1000,
            round(range_km * _LIGHT_NS_KM),
            elevation_deg,
            link.forward.bit_error_rate(range_km),
            link.reverse.bit_error_rate(range_km),
        )

    def sun_directions(self, times_s: Iterable[float]) -> Floats:
        """A unit vector for each time, in the frame of the ephemeris."""
        return np.array([earth.sun_direction(self.start + timedelta(seconds=time_s)) for time_s in times_s])

    def ground_tracks(self, times_s: ArrayLike) -> tuple[Floats, Floats]:
        """Latitudes and longitudes in degrees, each indexed by satellite and time."""
        times = np.asarray(times_s, np.float64).reshape(1, -1)
        return subpoints_deg(self.ephemeris.positions_km(np.arange(len(self.names))[:, None], times))

    @property
    def orbits(self) -> Orbits:
        """As a partition sees them."""
        duration_s = self.ephemeris.duration_s
        return Orbits(self.places, lambda step_s: self.ground_tracks(np.arange(0, duration_s, step_s)))


def build_sky(flying: Constellation, topology: Topology, seed: int) -> Sky:
    """Schedule every link that the satellites and the gateways can hold."""
    ephemeris, radios = flying.ephemeris, flying.radios
    satellites = ephemeris.satellites
    if radios.shared.always_connected:
        passes = spans(np.arange(satellites), satellites, 0.0, ephemeris.duration_s)
    else:
        passes = find_passes(flying, within_reach=True)
        passes = assign_antennas(passes, radios.of_satellites(), flying.stations)
    crosslinks, notes = plan_crosslinks(flying, topology, seed)
    usable = acquired(join([passes, crosslinks]), radios)
    return Sky(flying, as_windows(usable, radios, longest_light_ns(usable, ephemeris, radios)), notes)


def acquired(contacts: Spans, radios: Radios) -> Spans:
    """A link that is up at the start of the mission was acquired before it."""
    acquisition_s = np.take(
        [link.acquisition_s for link in radios.links], radios.index(contacts["a"], contacts["b"])
    )
    start_s = np.where(contacts["start_s"] > 0, contacts["start_s"] + acquisition_s, 0)
    return spans(contacts["a"], contacts["b"], start_s, contacts["end_s"])


def longest_light_ns(contacts: Spans, ephemeris: Ephemeris, radios: Radios) -> Floats:
    range_km = greatest_range_km(contacts, ephemeris)
    if radios.shared.always_connected:
        positions = ephemeris.states[: ephemeris.satellites]
        heights_km = np.sqrt(dot(positions, positions).max(axis=1)) - earth.RADIUS_KM
        range_km[contacts["b"] >= ephemeris.satellites] = heights_km
    return np.floor(range_km * _RANGE_OVERSHOOT * _LIGHT_NS_KM) + 4


def as_windows(
    usable: Spans, radios: Radios, light_ns: Floats, rates_bps: tuple[Floats, Floats] | None = None
) -> NDArray[np.void]:
    """`rates_bps`, forward and reverse, take the place of the radios'."""
    station = usable["b"] - len(radios.group_of)
    ground = station >= 0
    windows, links = np.empty(len(usable), WINDOW), radios.index(usable["a"], usable["b"])
    windows["a"] = np.where(ground, 0, usable["a"] + 1)
    windows["b"] = np.where(ground, usable["a"], usable["b"]) + 1
    windows["station"] = np.where(ground, station, -1)
    windows["start_ns"] = np.rint(usable["start_s"] * SECOND_NS)
    windows["end_ns"] = np.rint(usable["end_s"] * SECOND_NS)
    own_bps = np.array([(link.forward.bit_rate_bps, link.reverse.bit_rate_bps) for link in radios.links])
    windows["forward_bps"], windows["reverse_bps"] = rates_bps or own_bps[links].T
    windows["light_ns"] = light_ns
    windows["half_duplex"] = np.take([link.half_duplex for link in radios.links], links)
    windows = windows[windows["start_ns"] < windows["end_ns"]]
    return windows[np.lexsort((windows["b"], windows["a"], windows["start_ns"]))]
