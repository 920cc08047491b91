import json
import re
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from flightsw import InputError
from flightsw_ground.world.orbits import DEFAULT_STATIONS, ConstellationSettings, LinkSettings, Station
from flightsw_ground.world.orbits.catalogue import DEFAULT_START
from flightsw_ground.world.orbits.settings import IslSettings

ORBIT = {
    "EPOCH": "2025-04-24T00:00:00",
    "MEAN_MOTION": 15,
    "ECCENTRICITY": 0,
    "INCLINATION": 53,
    "RA_OF_ASC_NODE": 0,
    "ARG_OF_PERICENTER": 0,
    "MEAN_ANOMALY": 0,
    "BSTAR": 0,
}


@pytest.fixture
def catalogue(tmp_path):
    def write(*satellites):
        messages = [
            ORBIT | {"OBJECT_NAME": name, "NORAD_CAT_ID": n} | dict(rest) for name, n, *rest in satellites
        ]
        (tmp_path / "orbits.json").write_text(json.dumps(messages))
        return str(tmp_path / "orbits.json")

    return write


def test_the_default_is_fifty_of_a_shell_and_a_smaller_sample_is_part_of_it(flying):
    fifty, ten = flying(duration_s=60), flying(count=10, duration_s=60)
    assert (len(set(fifty.names)), fifty.start) == (50, DEFAULT_START)
    assert set(ten.names) < set(fifty.names) and list(fifty.names) == sorted(fifty.names)


def test_a_small_file_is_used_whole_and_starts_at_its_median_epoch(flying, catalogue):
    file = catalogue(
        ("A", 1), ("B", 2, ("EPOCH", "2025-04-25T01:02:03.4")), ("C", 3, ("EPOCH", "2025-04-29T00:00:00"))
    )
    constellation = flying(file=file)
    assert constellation.names == ("A", "B", "C")
    assert constellation.start == datetime(2025, 4, 25, 1, 2, 3, tzinfo=UTC)
    with pytest.raises(InputError, match=r"count is 4, but .* has 3 satellites"):
        flying(file=file, count=4)


def test_a_start_in_another_zone_is_the_same_moment(flying):
    tokyo = flying(start=DEFAULT_START.astimezone(timezone(timedelta(hours=9))), count=1)
    assert tokyo.start.isoformat() == "2025-04-24T10:06:29+00:00"


def test_names_are_made_distinct_and_the_newest_set_is_kept(flying, catalogue):
    stale = ("B", 5, ("EPOCH", "2020-01-01T00:00:00"))
    file = catalogue(("DEB", 1), ("DEB", 2), ("ground", 3), ("DEB [1]", 4), ("B", 5), stale)
    assert flying(file=file).names == ("B", "DEB [1]", "DEB [1] #1", "DEB [2]", "ground [3]")


def test_sets_with_no_number_are_not_mistaken_for_one_satellite(flying, catalogue):
    assert len(flying(file=catalogue(("A", None), ("A", None, ("MEAN_ANOMALY", 9)))).names) == 2


def test_planned_satellites_may_share_a_placeholder_number(flying, catalogue):
    assert flying(file=catalogue(("A", 99999), ("B", 99999, ("MEAN_ANOMALY", 9)))).names == ("A", "B")


def test_satellites_are_chosen_by_name_or_number(flying, catalogue):
    file = catalogue(("ISS (ZARYA)", 25544), ("CSS", 48274), ("OTHER", 1))
    assert flying(file=file, names=("iss (zarya)", "48274", "CSS"), count=50).names == ("CSS", "ISS (ZARYA)")
    with pytest.raises(InputError, match=r"no satellites called 'ISS ZARYA'.* such as ISS \(ZARYA\)"):
        flying(file=file, names=("ISS ZARYA",))
    assert flying(file=file, names=("ISS",)).names == ("ISS (ZARYA)",)
    with pytest.raises(InputError, match=r"2 satellites called 'ISS'"):
        flying(file=catalogue(("ISS (ZARYA)", 1), ("ISS (NAUKA)", 2)), names=("ISS",))


def test_those_that_cannot_fly_are_named_and_the_sample_is_still_full(flying, catalogue):
    file = catalogue(
        ("A", 1, ("MEAN_MOTION", 18)), ("B", 2), ("C", 3, ("EPOCH", "2024-04-24T00:00:00")), ("D", 4)
    )
    whole = flying(file=file)
    assert whole.names == ("B", "D")
    assert (
        list(whole.left_out) == ["A", "C"]
        and "SGP4" in whole.left_out["A"]
        and "365 days" in whole.left_out["C"]
    )
    for seed in range(5):
        sample = flying(file=file, count=2, seed=seed)
        assert sample.names == ("B", "D") and np.array_equal(sample.ephemeris.states, whole.ephemeris.states)
    with pytest.raises(InputError, match=r"no satellite can fly \(A: SGP4"):
        flying(file=file, names=("A",))


def test_the_starlink_that_decays_in_the_papers_window_is_left_out(flying, starlink):
    constellation = flying(file=starlink, names=("STARLINK-2059", "STARLINK-1008"), start=DEFAULT_START)
    assert (constellation.names, list(constellation.left_out)) == (("STARLINK-1008",), ["STARLINK-2059"])


def test_a_start_far_from_the_elements_is_refused_with_one_that_fits(flying, catalogue):
    with pytest.raises(InputError, match=r"365 days from the start.* Set start = 2025-04-24T00:00:00Z"):
        flying(file=catalogue(("A", 1)), start=datetime(2026, 4, 24, tzinfo=UTC))


def test_docked_craft_with_one_orbit_have_a_link(sky_of, catalogue):
    sky = sky_of(file=catalogue(("A", 1), ("B", 2)), duration_s=600)
    path = sky.path(np.flatnonzero(sky.windows["a"])[0], 0)
    assert (path.range_m, path.light_ns) == (1, 3)


@pytest.mark.parametrize(
    ("mission", "message"),
    [
        ({"duration_s": 1e12}, "at most 7,776,000"),
        ({"duration_s": float("nan")}, "duration_s must be"),
        ({"duration_s": 30 * 86_400, "count": "all"}, "over the limit of 12,000"),
        (
            {"count": "all", "links": LinkSettings(isl=IslSettings(links_per_satellite=999))},
            "links_per_satellite",
        ),
        ({"stations": ()}, "from 1 to 1,000 stations"),
        ({"stations": DEFAULT_STATIONS[:1] * 2}, "2 stations are named 'Tokyo'"),
    ],
)
def test_a_mission_past_a_limit_is_refused(flying, mission, message):
    with pytest.raises(InputError, match=message):
        flying(**mission)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"walker": "53/1584"}, "inclination:satellites/planes/phasing"),
        ({"walker": "53:10/3/0"}, "divides its 10"),
        ({"walker": "53:10/0/0"}, "divides its 10"),
        ({"walker": "53:10/5/5"}, "from 0 to 4"),
        ({"walker": "200:10/5/0"}, "0 to 180"),
        ({"walker": "53:70000/1/0"}, "50,000"),
        ({"count": 0}, "count must be"),
        ({"file": "a.tle", "celestrak": "starlink"}, "keep one"),
        ({"celestrak": "../starlink"}, "name of a group"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        ConstellationSettings(**settings)


def test_a_relay_is_over_the_equator():
    with pytest.raises(ValueError, match="set lat_deg = 0"):
        Station("Relay", 10, 0, geostationary=True)
