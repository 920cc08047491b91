from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sgp4 import omm
from sgp4.api import Satrec
from skyfield.api import EarthSatellite, load, wgs84
from skyfield.iokit import parse_tle_file

from flightsw_ground.world.orbits import DEFAULT_STATIONS, ConstellationSettings, LinkSettings, Station
from flightsw_ground.world.orbits.catalogue import DEFAULT_START as START
from flightsw_ground.world.orbits.circular import walker_shell
from flightsw_ground.world.orbits.contacts import list_contacts
from flightsw_ground.world.orbits.search import join
from flightsw_ground.world.orbits.settings import GroundLinkSettings

TIMESCALE = load.timescale(builtin=True)
TOKYO = DEFAULT_STATIONS[0]


def moment(seconds, start=START):
    return TIMESCALE.from_datetime(start) + np.asarray(seconds) / 86_400


def site(station):
    return wgs84.latlon(station.lat_deg, station.lon_deg, station.altitude_m)


def skyfield_passes(satellite, station, start, duration_s):
    begin, end = moment(0, start), moment(duration_s, start)
    times, events = satellite.find_events(site(station), begin, end, station.min_elevation_deg)
    edges = [(time - begin) * 86_400 for time, event in zip(times, events, strict=True) if event != 1]
    if (satellite - site(station)).at(begin).altaz()[0].degrees > station.min_elevation_deg:
        edges.insert(0, 0)
    return edges + [duration_s] * (len(edges) % 2)


def our_passes(constellation, stations):
    edges = {(name, station.name): [] for name in constellation.names for station in stations}
    for contact in list_contacts(constellation, join([])):
        edges[contact.a, contact.b] += [(edge - constellation.start).total_seconds() for edge in contact[3:]]
    return edges


def assert_same_passes(constellation, stations, satellites):
    duration_s = constellation.ephemeris.duration_s
    ours = our_passes(constellation, stations)
    for name in constellation.names:
        for station in stations:
            expected = skyfield_passes(satellites[name], station, constellation.start, duration_s)
            assert ours[name, station.name] == pytest.approx(expected, abs=1), (name, station.name)
    return [edge for edges in ours.values() for edge in edges]


@pytest.fixture(scope="module")
def shell():
    return {
        e.name: EarthSatellite.from_satrec(e.orbit, TIMESCALE)
        for e in walker_shell(ConstellationSettings(), START)
    }


@pytest.mark.slow
def test_starlink_passes_agree_to_a_second(flying, starlink):
    with open(starlink, "rb") as file:  # noqa: PTH123
        satellites = {satellite.name: satellite for satellite in parse_tle_file(file, TIMESCALE)}
    edges = assert_same_passes(flying(file=starlink, start=START), DEFAULT_STATIONS, satellites)
    assert len(edges) > 800
    assert 0 in edges and 21_600 in edges


def test_passes_from_omm_agree_at_poles_on_mountains_and_at_other_masks(flying, real_data):
    path = real_data / "orbits/resource.csv"
    with path.open() as file:
        rows = {row["OBJECT_NAME"]: row for row in omm.parse_csv(file) if float(row["MEAN_MOTION"]) > 12}
    satellites = {}
    for name in sorted(rows)[::12]:
        omm.initialize(orbit := Satrec(), rows[name])
        satellites[name] = EarthSatellite.from_satrec(orbit, TIMESCALE)
    stations = [
        Station("Pole", -90, 0, 2835, 0),
        Station("Peak", 19.8, 204.5, 4205, 5),
        Station("Arctic", 78, 15, 0, 60),
    ]
    constellation = flying(stations, file=str(path), names=tuple(satellites), duration_s=20_000.5)
    assert len(assert_same_passes(constellation, stations, satellites)) > 100


@pytest.mark.parametrize("half_length_s", [2, 10])
@pytest.mark.parametrize("peak_s", [20, 90, 150, 280])
def test_a_pass_shorter_than_the_step_is_found_wherever_it_falls(
    flying, starlink, half_length_s, peak_s, tmp_path
):
    lines = open(starlink).read().split("STARLINK-4405")[1].splitlines()[1:3]  # noqa: PTH123, SIM115
    (tmp_path / "one.tle").write_text("\n".join(lines))
    seconds = np.arange(6_700, 6_760, 0.25)
    elevations = (EarthSatellite(*lines, ts=TIMESCALE) - site(TOKYO)).at(moment(seconds)).altaz()[0].degrees
    top = elevations.argmax()
    stations = [Station("Tokyo", TOKYO.lat_deg, TOKYO.lon_deg, 0, elevations[top + 4 * half_length_s])]
    start = START + timedelta(seconds=seconds[top] - peak_s)
    [edges] = our_passes(
        flying(stations, start=start, duration_s=300, file=str(tmp_path / "one.tle")), stations
    ).values()
    assert edges == pytest.approx([peak_s - half_length_s, peak_s + half_length_s], abs=1)


def test_the_pairs_of_sat_qfl_table_two_have_passes(flying, starlink):
    pairs = {
        4405: "Tokyo",
        30323: "Madrid",
        5594: "Santiago",
        1411: "Frankfurt",
        2378: "Sydney",
        11243: "Bangalore",
    }
    names = tuple(f"STARLINK-{number}" for number in pairs)
    passes = our_passes(flying(file=starlink, names=names, start=START), DEFAULT_STATIONS)
    seen = {(name.removesuffix(" [DTC]"), station) for (name, station), edges in passes.items() if edges}
    assert seen >= set(zip(names, pairs.values(), strict=True))
    for edge in (datetime(2025, 4, 24, 11, 54, 33, tzinfo=UTC), datetime(2025, 4, 24, 12, 2, 36, tzinfo=UTC)):
        assert pytest.approx((edge - START).total_seconds(), abs=1) in passes["STARLINK-4405", "Tokyo"]


def test_walker_passes_agree(flying, shell):
    assert len(assert_same_passes(flying(count=6), DEFAULT_STATIONS, shell)) > 60


def test_range_elevation_and_ground_tracks_agree(sky_of, shell):
    sky = sky_of(count=12)
    for index, (a, b, station, start_ns, end_ns, *_) in list(enumerate(sky.windows.tolist()))[::6]:
        time_ns = (2 * start_ns + end_ns) // 3
        near = shell[sky.names[a - 1]] if a else site(sky.stations[station])
        seen = (shell[sky.names[b - 1]] - near).at(moment(time_ns / 1e9))
        path = sky.path(index, time_ns)
        assert path.range_m == pytest.approx(seen.distance().m, abs=50)
        assert path.light_ns == pytest.approx(seen.distance().light_seconds() * 1e9, abs=200)
        assert path.elevation_deg == (None if a else pytest.approx(seen.altaz()[0].degrees, abs=0.01))
    seconds = [0, 1234.5, 21_600]
    lat, lon = sky.ground_tracks(seconds)
    for row, name in enumerate(sky.names):
        expected_lat, expected_lon = wgs84.latlon_of(shell[name].at(moment(seconds)))
        assert lat[row] == pytest.approx(expected_lat.degrees, abs=1e-3)
        assert lon[row] == pytest.approx(expected_lon.degrees, abs=1e-3)


def test_a_sensor_cone_opens_and_closes_at_its_half_angle(flying, shell):
    links = LinkSettings(ground=GroundLinkSettings(sensor_cone_deg=90))
    passes = our_passes(flying([TOKYO], links, count=30), [TOKYO])
    edges = [(name, edge) for (name, _), edges in passes.items() for edge in edges if 0 < edge < 21_600]
    assert len(edges) > 6
    for name, edge in edges:
        seen = (shell[name] - site(TOKYO)).at(moment(edge))
        assert seen.separation_from(shell[name].at(moment(edge))).degrees == pytest.approx(45, abs=0.02)
