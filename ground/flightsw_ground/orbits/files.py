"""Orbit files."""

from pathlib import Path

from sgp4.api import Satrec

from flightsw_ground.orbits.elements import Elements


def read_orbits(path: Path) -> list[Elements]:
    lines = path.read_text().splitlines()
    return [
        Elements(name.strip(), int(one[2:7]), Satrec.twoline2rv(one, two))
        for name, one, two in zip(lines[::3], lines[1::3], lines[2::3], strict=True)
    ]
