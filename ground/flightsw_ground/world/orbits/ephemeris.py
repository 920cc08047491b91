"""Where every body is, at any time of the mission.

SGP4 runs once a minute. A cubic through the positions and velocities on either side gives the times between,
to about a metre. Gateways are bodies too, which stand still in the Earth's frame. The samples reach one step
beyond each end of the mission, so that the ends are no special case for whoever searches them.
"""

import math
import struct
from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar

import numpy as np
from sgp4.api import SGP4_ERRORS, Satrec, SatrecArray

from flightsw import Floats, Ints
from flightsw.orbits import STEP_S as STEP_S
from flightsw_ground.world.orbits import earth

BLOCK_SAMPLES = 1 << 17  # work is cut into blocks of about this many samples, which stay in cache

_STATE = struct.Struct("6d")
_TWO_STATES = struct.Struct("12d")
_Number = TypeVar("_Number", float, Floats)


def sample_times_s(duration_s: float) -> Floats:
    return np.arange(-1.0, math.ceil(duration_s / STEP_S) + 2) * STEP_S


def propagate(orbits: Sequence[Satrec], start: datetime, times_s: Floats, states: Floats) -> dict[int, str]:
    """Fill `states[orbit, sample]` with position and velocity. Returns why any orbit has none, by index."""
    days, fraction = earth.julian_date(start)
    errors, position, velocity = SatrecArray(orbits).sgp4(
        np.full(len(times_s), float(days)), fraction + times_s / earth.DAY_S
    )
    turn_with_earth(position, velocity, start, times_s, states)

    # Long after a decay SGP4 stops reporting it, and flings the satellite outward instead.
    apogees_km = np.array([(orbit.alta + 1) * orbit.radiusearthkm for orbit in orbits])
    astray = ~(dot(position, position).max(axis=1) < (1.1 * apogees_km) ** 2)
    codes = errors.max(axis=1)
    return {
        index: "SGP4 fails during the mission: " + SGP4_ERRORS.get(codes[index], "it leaves its orbit")
        for index in np.flatnonzero(astray | (codes > 0)).tolist()
    }


def turn_with_earth(
    position: Floats, velocity: Floats, start: datetime, times_s: Floats, states: Floats
) -> None:
    """Fill `states` from positions and velocities in TEME."""
    turn = np.exp(-1j * (earth.sidereal_angle_rad(start) + earth.SPIN_RAD_S * times_s))
    place = (position[..., 0] + 1j * position[..., 1]) * turn
    motion = (velocity[..., 0] + 1j * velocity[..., 1]) * turn - 1j * earth.SPIN_RAD_S * place
    np.stack(
        [place.real, place.imag, position[..., 2], motion.real, motion.imag, velocity[..., 2]], -1, states
    )


def dot(a: Floats, b: Floats) -> Floats:
    """Along the last axis. For three components this is several times faster than a reduction."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def distance_km(a: Floats, b: Floats) -> Floats:
    x, y, z = (a[..., axis] - b[..., axis] for axis in range(3))
    return np.sqrt(x * x + y * y + z * z)


def _hermite(part: _Number) -> tuple[_Number, _Number, _Number, _Number]:
    """The weights of the position and velocity before, and of those after, `part` of the way between."""
    rest = 1 - part
    after = part * part * (1 + 2 * rest)
    return 1 - after, STEP_S * part * rest * rest, after, -STEP_S * part * part * rest


class Ephemeris:
    """`states[body, sample]` is x, y, z and their rates. The satellites come first, then the gateways."""

    def __init__(self, states: Floats, satellites: int, duration_s: float) -> None:
        self.states = states
        self.satellites = satellites
        self.duration_s = duration_s
        self.times_s = sample_times_s(duration_s)
        self._samples = len(self.times_s)
        self._rows = states.reshape(-1, 6)
        self._bytes = self._rows.data

    def sampled_km(self, bodies: Ints, samples: Ints | int) -> Floats:
        return self._rows.take(bodies * self._samples + samples, axis=0)[..., :3]

    def positions_km(self, bodies: Ints, times_s: Floats) -> Floats:
        steps = times_s / STEP_S + 1
        samples = steps.astype(np.int64).clip(0, self._samples - 2)
        rows = bodies * self._samples + samples
        around = self._rows.take(rows[..., None] + (0, 1), axis=0).reshape(*rows.shape, 4, 3)
        weights = np.stack(_hermite(steps - samples), axis=-1)
        positions: Floats = (weights[..., None, :] @ around)[..., 0, :]
        return positions

    def position_km(self, body: int, time_s: float) -> tuple[float, float, float]:
        """One position, without numpy's cost per call."""
        steps = time_s / STEP_S + 1
        sample = int(steps)
        if not 0 <= sample <= self._samples - 2:
            raise ValueError(f"{time_s} s is outside the mission")
        offset = (body * self._samples + sample) * _STATE.size
        x, y, z, dx, dy, dz, x1, y1, z1, dx1, dy1, dz1 = _TWO_STATES.unpack_from(self._bytes, offset)
        p, v, p1, v1 = _hermite(steps - sample)
        return (
            p * x + v * dx + p1 * x1 + v1 * dx1,
            p * y + v * dy + p1 * y1 + v1 * dy1,
            p * z + v * dz + p1 * z1 + v1 * dz1,
        )
