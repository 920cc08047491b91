"""Passes beside Skyfield, and the contact plan of a tenth of Starlink beside that of the whole."""

import subprocess
import sys
import time
from datetime import timedelta

import pytest
from skyfield.api import EarthSatellite, load, wgs84

from benchmark_support import alternating, alternating_calls_ms
from flightsw_ground.scenario.loading import load as load_scenario
from flightsw_ground.scenario.sky import plan_sky
from flightsw_ground.world.orbits import DEFAULT_STATIONS, ConstellationSettings, LinkSettings
from flightsw_ground.world.orbits.catalogue import DEFAULT_START
from flightsw_ground.world.orbits.constellation import build_constellation
from flightsw_ground.world.orbits.contacts import list_contacts
from flightsw_ground.world.orbits.crosslinks import plan_crosslinks
from flightsw_ground.world.orbits.settings import IslSettings
from flightsw_plugins.topologies.nearest import Nearest
from support import as_arguments, command

DURATION_S = 21_600


def contacts(path, links, count="all"):
    settings = ConstellationSettings(file=str(path), count=count)
    flying = build_constellation({"": (settings, links)}, DEFAULT_STATIONS, DEFAULT_START, DURATION_S, 1)
    return list_contacts(flying, plan_crosslinks(flying, Nearest(), 1)[0])


def our_passes(path):
    return contacts(path, LinkSettings(isl=IslSettings(links_per_satellite=0)))


def skyfield_passes(path, timescale=load.timescale()):  # noqa: B008
    lines = path.read_text().splitlines()
    begin, end = (timescale.from_datetime(DEFAULT_START + timedelta(seconds=s)) for s in (0, DURATION_S))
    sites = [wgs84.latlon(station.lat_deg, station.lon_deg) for station in DEFAULT_STATIONS]
    satellites = [EarthSatellite(*pair, ts=timescale) for pair in zip(lines[1::3], lines[2::3], strict=True)]
    return [satellite.find_events(site, begin, end, 10) for satellite in satellites for site in sites]


@pytest.mark.parametrize("satellites", [5, 50, 500])
def test_passes(record, real_data, tmp_path, satellites):
    lines = (real_data / "starlink.tle").read_text().splitlines()
    path = tmp_path / "sample.tle"
    path.write_text("\n".join(line for first in range(satellites) for line in lines[42 * first :][:3]))
    assert our_passes(path)
    times_ms = alternating_calls_ms(flightsw=lambda: our_passes(path), skyfield=lambda: skyfield_passes(path))
    record(f"Passes of {satellites} satellites over ten stations in six hours", "ms", at_least=10, **times_ms)


PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_contact_plan(record, real_data):
    """Of Starlink, links between satellites included."""
    path = real_data / "starlink.tle"

    def contact_us(count):
        started_s = time.perf_counter()
        found = len(contacts(path, LinkSettings(), count))
        assert found > 10_000
        return 1e6 * (time.perf_counter() - started_s) / found

    times_us = alternating(tenth=lambda: contact_us(720), whole=lambda: contact_us("all"))
    record("Planning one contact of Starlink", "µs", at_most=1.5, **times_us)
    whole = {"constellation.file": path, "constellation.count": "all", "start": DEFAULT_START.isoformat()}
    # By way of a small process, since a child's peak starts at the size of its parent.
    measure = [sys.executable, "-c", PEAK_KIB, *command("contacts", *as_arguments(whole))]
    peak_kib = int(subprocess.run(measure, capture_output=True, check=True).stdout)
    record("`flightsw contacts` of all Starlink", "GiB", at_most=2, peak=peak_kib / 2**20)


@pytest.mark.benchmark(group="the default mission's sky")
def test_default_sky(benchmark):
    sky = benchmark(plan_sky, load_scenario())
    assert len(sky.windows) > 1000
