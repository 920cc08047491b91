"""Where satellites fly: planes and slots, stars, local times, gateways in orbit, and positions on board."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
from sgp4.exporter import export_tle
from skyfield.api import EarthSatellite, load as skyfield, wgs84

from flightsw import SECOND_NS, ContactPlan, InputError
from flightsw.plan import WINDOW
from flightsw_ground.scenario.loading import load
from flightsw_ground.world.orbits import ConstellationSettings, LinkSettings, Station
from flightsw_ground.world.orbits.catalogue import DEFAULT_START
from flightsw_ground.world.orbits.circular import sun_synchronous_deg, walker_shell
from flightsw_ground.world.orbits.settings import GroundLinkSettings


def rings(constellation):
    return [[constellation.names[each] for each in plane] for plane in constellation.planes]


def from_lowest(ring):
    return list(np.roll(ring, -ring.index(min(ring))))


def as_tle(path, *shells):
    lines = []
    for prefix, settings in enumerate(shells):
        for elements in walker_shell(settings, DEFAULT_START, f"S{prefix}"):
            lines += [elements.name, *export_tle(elements.orbit)]
    path.write_text("\n".join(lines))
    return str(path)


def test_a_shell_has_its_planes_and_a_sample_only_those_that_fly(flying):
    whole = flying(walker="80:12/3/1", altitude_km=2000, duration_s=60)
    assert rings(whole) == [[f"SAT-{plane}-{slot}" for slot in "1234"] for plane in "123"]
    assert whole.places[6][:3] == ("", 1, 2)
    assert whole.places[6].period_ns / SECOND_NS == pytest.approx(7632, rel=2e-3)  # Kepler's third law
    sample = flying(walker="80:12/3/1", names=("SAT-3-4", "SAT-3-2", "SAT-1-3"), duration_s=60)
    assert [place[1:3] for place in sample.places] == [(0, 0), (1, 0), (1, 1)]


def test_the_period_is_that_from_node_to_node(flying):
    one = flying(walker="53:1/1/0", duration_s=60_000)
    heights_km = one.ephemeris.positions_km(np.array(0), np.arange(11) * one.places[0].period_ns / SECOND_NS)[
        :, 2
    ]
    assert np.ptp(heights_km) < 1


@pytest.mark.parametrize("walker", ["53:144/72/39", "86.4:66/6/2", "97.6:40/5/1", "0:7/1/0"])
@pytest.mark.parametrize("days_later", [0, 9])
def test_the_planes_of_a_shell_are_found_again_in_its_tles(flying, tmp_path, walker, days_later):
    file = as_tle(tmp_path / "shell.tle", ConstellationSettings(walker, node_deg=2))
    inferred = rings(
        flying(file=file, count="all", start=DEFAULT_START + timedelta(days_later), duration_s=60)
    )
    known = [
        [name.replace("SAT", "S0") for name in ring] for ring in rings(flying(walker=walker, count="all"))
    ]
    # The nodes drift, so that another plane may come first.
    assert sorted(map(from_lowest, inferred)) == known
    assert days_later or list(map(from_lowest, inferred)) == known


def test_shells_that_differ_only_in_height_have_planes_of_their_own(flying, tmp_path):
    shells = [ConstellationSettings("53:12/2/0", altitude_km) for altitude_km in (540, 550)]
    found = rings(flying(file=as_tle(tmp_path / "two.tle", *shells), duration_s=60))
    assert sorted(Counter(name[:4] for name in ring).most_common() for ring in found) == [
        [(plane, 6)] for plane in ("S0-1", "S0-2", "S1-1", "S1-2")
    ]


def test_starlink_s_planes_are_flat_and_in_order(flying, starlink):
    whole = flying(file=starlink, count="all", start=DEFAULT_START, duration_s=60)
    full = [np.array(plane) for plane in whole.planes if len(plane) >= 10]
    assert sum(map(len, full)) > 0.8 * len(whole.names)
    # By positions alone: each plane lies flat, and its slots go once round, the way that they fly.
    for plane in full:
        now, soon = (whole.ephemeris.sampled_km(plane, sample) for sample in (1, 2))
        normal = np.linalg.svd(now)[2][2]
        normal *= np.sign(np.cross(now[0], soon[0]) @ normal)
        assert abs(now @ normal).max() < 250
        ahead = np.roll(now, -1, axis=0)
        steps_deg = np.degrees(np.arctan2(np.cross(now, ahead) @ normal, (now * ahead).sum(1)))
        assert ((steps_deg + 1) % 360 - 1).sum() == pytest.approx(360, abs=1)
    # Its shell at 53.2 degrees is licensed as 72 planes.
    inclinations_deg = [np.degrees(whole.orbits[plane[0]].inclination_rad) for plane in full]
    assert sum(abs(each - 53.217) < 0.02 for each in inclinations_deg) == pytest.approx(72, abs=2)


@pytest.mark.parametrize(
    ("pattern", "nodes_deg"), [("delta", [350, 80, 170, 260]), ("star", [350, 35, 80, 125])]
)
def test_nodes_spread_from_the_first(flying, pattern, nodes_deg):
    shell = flying(walker="80:4/4/0", pattern=pattern, node_deg=-10, duration_s=60)
    assert np.degrees([orbit.node_rad for orbit in shell.orbits]) == pytest.approx(nodes_deg)


def test_sentinel_2_s_inclination():
    assert sun_synchronous_deg(786) == pytest.approx(98.55, abs=0.08)
    assert 160 < sun_synchronous_deg(5900) < 180


@pytest.mark.parametrize(("local_time", "hours"), [("10:30", 10.5), ("6:00", 6), ("22:15:00", 22.25)])
def test_a_sun_synchronous_node_keeps_its_local_time_for_90_days(flying, local_time, hours):
    one = flying([Station("Any", 0, 0)], walker="53:1/1/0", local_time=local_time, duration_s=90 * 86_400)
    assert "flies at 97.6" in one.notes[0] and "not at the 53" in one.notes[0]
    track = one.ephemeris.states[0, :, :3]
    before = np.flatnonzero((track[:-1, 2] < 0) & (track[1:, 2] >= 0))
    times_s = one.ephemeris.times_s[before] + 60 * track[before, 2] / (
        track[before, 2] - track[before + 1, 2]
    )
    x, y, _ = one.ephemeris.positions_km(np.array(0), times_s).T
    local_h = (10 + 6 / 60 + 29 / 3600 + times_s / 3600 + np.degrees(np.arctan2(y, x)) / 15) % 24
    assert len(local_h) > 1300 and abs(local_h - hours).max() < 1 / 60


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"constellation.local_time": "25:00"}, "hours:minutes"),
        ({"constellation": {"local_time": "10:30", "node_deg": 5}}, "keep one"),
        ({"constellation": {"local_time": "10:30", "altitude_km": 8000}}, "below 5,900 km"),
        ({"stations": [{"name": "S", "lat_deg": 50, "lon_deg": 0, "orbit_km": 2000}]}, "never flies over"),
        ({"stations": [{"name": "S", "lat_deg": 0, "lon_deg": 0, "inclination_deg": 9}]}, "give orbit_km"),
    ],
)
def test_an_impossible_orbit_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        load("default", settings)


def test_a_server_in_orbit_starts_where_it_is_put_and_is_hidden_only_by_the_earth(sky_of):
    server = Station("Server", 30, -100, orbit_km=20_000, inclination_deg=55)
    links = LinkSettings(ground=GroundLinkSettings(acquisition_s=0))
    sky = sky_of([server], links, walker="80:1/1/0", altitude_km=2000, duration_s=43_200)
    times_s = np.arange(0.5, 43_200, 10)
    own, theirs = sky.ephemeris.positions_km(np.array([[0], [1]]), times_s)
    radius_km = np.linalg.norm(theirs, axis=1)
    start_deg = np.degrees([np.arcsin(theirs[0, 2] / radius_km[0]), np.arctan2(*theirs[0, 1::-1])])
    assert start_deg == pytest.approx([30, -100], abs=0.1) and theirs[1, 2] > theirs[0, 2]
    assert radius_km == pytest.approx(26_378, abs=30)
    assert np.degrees(np.arcsin(theirs[:, 2] / radius_km)).min() == pytest.approx(-55, abs=0.1)
    part = np.clip(-(own * (theirs - own)).sum(1) / ((theirs - own) ** 2).sum(1), 0, 1)
    clear = np.linalg.norm(own + part[:, None] * (theirs - own), axis=1) > 6458.137
    at_ns = times_s[:, None] * SECOND_NS
    inside = (sky.windows["start_ns"] < at_ns) & (at_ns < sky.windows["end_ns"])
    assert 0.5 < clear.mean() < 1 and np.array_equal(inside.any(axis=1), clear)
    moment = np.flatnonzero(clear)[-1]
    path = sky.path(inside[moment].argmax(), int(at_ns[moment, 0]))
    assert path.range_m == pytest.approx(1000 * np.linalg.norm(own[moment] - theirs[moment]))


@pytest.mark.parametrize(
    ("altitude_m", "mask_deg", "lowest_deg"), [(20_000, -10, -4.53), (20_000, -2, -2), (0, -10, 0)]
)
def test_a_platform_sees_down_to_its_horizon_and_no_further(sky_of, altitude_m, mask_deg, lowest_deg):
    sky = sky_of([Station("Platform", 0, 0, altitude_m, mask_deg)], walker="0:1/1/0", duration_s=8000)
    assert sky.path(0, int(sky.windows["end_ns"][0])).elevation_deg == pytest.approx(lowest_deg, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("orbits", ["walker", "high", "starlink"])
def test_a_node_knows_every_position_to_two_metres(sky_of, request, orbits):
    file = request.getfixturevalue("starlink") if orbits == "starlink" else None
    altitude_km = 20_000 if orbits == "high" else 550
    sky = sky_of([Station("Any", 0, 0)], file=file, altitude_km=altitude_km, count=3, duration_s=3 * 86_400)
    plan = ContactPlan(sky.names, np.empty(0, WINDOW), sky.places, sky.elements)
    for time_s in np.random.default_rng(1).uniform(0, 3 * 86_400, 20):
        for index, name in enumerate(sky.names):
            position = plan.position(name, round(time_s * SECOND_NS))
            assert position.earth_fixed_km == pytest.approx(
                sky.ephemeris.position_km(index, time_s), abs=2e-3
            )
    with pytest.raises(KeyError, match="not a satellite"):
        plan.position("ground", 0)


def test_a_position_agrees_with_skyfield(sky_of):
    sky, timescale = sky_of(walker="53:1/1/0", duration_s=3600), skyfield.timescale()
    [elements] = walker_shell(ConstellationSettings("53:1/1/0"), DEFAULT_START)
    moment = timescale.from_datetime(DEFAULT_START + timedelta(seconds=1234))
    expected = wgs84.latlon_of(EarthSatellite.from_satrec(elements.orbit, timescale).at(moment))
    plan = ContactPlan(sky.names, np.empty(0, WINDOW), sky.places, sky.elements)
    assert plan.position("SAT-1-1", 1234 * SECOND_NS)[:2] == pytest.approx(
        [each.degrees for each in expected], abs=1e-3
    )
