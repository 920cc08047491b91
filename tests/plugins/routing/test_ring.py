"""The ring's order, and the constellations in which it cannot close."""

import pytest

from flightsw import InputError
from mode_support import fly, prepared

RING = {"training.mode": "orbital", "constellation.altitude_km": 500}


def ring(overrides):
    return prepared(RING | overrides).mission.router.order


def test_in_one_plane_the_order_follows_the_links():
    mission = prepared(RING).mission
    order = mission.router.order
    assert sorted(order) == sorted(mission.plan.satellites)
    assert all(mission.router.after(name) in mission.plan.open(name, 0) for name in order)


@pytest.mark.parametrize(("size", "altitude_km"), [(5, 500), (8, 500), (5, 1580)])
def test_a_ring_that_the_earth_blocks_for_good_is_refused(size, altitude_km):
    with pytest.raises(InputError, match=r"cannot close.*812 km underground.*9 satellites.*1,603 km"):
        ring({"constellation.walker": f"60:{size}/1/0", "constellation.altitude_km": altitude_km})


@pytest.mark.parametrize(
    ("size", "remedy"),
    [
        (9, {"constellation.walker": "60:9/1/0"}),
        (5, {"constellation.altitude_km": 1630, "links.isl.bit_rate_bps": 100_000}),
        (5, {"constellation.walker": "60:5/5/0"}),
        (5, {"links.line_of_sight": False, "links.isl.bit_rate_bps": 100_000}),
    ],
)
def test_each_remedy_in_the_message_closes_it(size, remedy):
    assert len(ring({"constellation.walker": "60:5/1/0"} | remedy)) == size


def test_satellites_out_of_reach_are_named_and_left_out():
    flight = prepared(
        RING | {"constellation.walker": "53:1584/72/39", "constellation.count": 10, "duration_s": 300}
    )
    left_out = set(flight.sky.names) - set(flight.mission.router.order)
    [note] = [note for note in flight.notes if "ring" in note]
    assert left_out
    assert {name for name in flight.sky.names if name in note} == left_out


def test_a_given_order_is_flown_through_relays(tmp_path):
    order = ring({})[::5]
    run = fly(tmp_path, RING | {"routing.order": order})
    assert tuple(event["node"] for event in run.events("update_trained")) == 3 * order
    assert len(run.events("model_hop")) > 3 * 3 * len(order)


def test_a_wrong_order_is_refused():
    first = ring({})[0]
    with pytest.raises(InputError, match=r"routing.order has 'Sputnik'\. Name each"):
        ring({"routing.order": [first, "Sputnik"]})
    with pytest.raises(InputError, match="more than once"):
        ring({"routing.order": [first, first]})
