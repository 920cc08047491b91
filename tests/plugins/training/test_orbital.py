"""The ring's one model: it outlives any satellite, counts once, and reaches the ground only at the end."""

import pytest

from mode_support import assert_result_landed_or_says_so, assert_sound, failed, flown, fly, laps, prepared

RING = {"training.mode": "orbital", "compute.flops": 1e5}
ONE_STATION = {"stations": [{"name": "Equator", "lat_deg": 0, "lon_deg": 100}], "duration_s": 86400}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("ring"), RING)


@pytest.fixture(scope="module")
def order():
    return prepared(RING).mission.router.order


def while_training(run, name, lap):
    [event] = [
        each for each in run.events("update_trained") if (each["node"], each["round_number"]) == (name, lap)
    ]
    return event["time_s"] - event["needed_ns"] / 2e9


def test_the_ground_gets_one_model_after_the_last_lap(undisturbed):
    hops = undisturbed.events("model_hop")
    [landing] = [hop for hop in hops if "ground" in (hop["node"], hop["peer"])]
    assert landing["node"] == "ground"
    assert landing["time_s"] > undisturbed.rounds[-1]["end_s"]
    assert [row["updates"] for row in undisturbed.rounds] == [12, 12, 12]
    assert undisturbed.summary["stop_reason"] == "rounds"


def test_the_last_lap_that_fits_is_landed(tmp_path):
    run = fly(tmp_path, RING | {"training.rounds": 1000, "duration_s": 900})
    [landed] = run.events("model_landed")
    assert_sound(run)
    assert 1 < landed["round_number"] == laps(run)[-1] < 1000
    assert run.summary["stop_reason"] == "duration"


def test_with_no_way_down_the_laps_are_still_flown(tmp_path):
    run = failed(tmp_path, RING | {"stations": [{"name": "Pole", "lat_deg": 90, "lon_deg": 0}]})
    assert laps(run) == [1, 2, 3]
    assert_result_landed_or_says_so(run, 3)
    assert run.summary["stop_reason"] == "no model landed"


@pytest.mark.parametrize("outage_s", [0, 30000])
def test_a_long_wait_for_the_ground_flies_no_more_laps(tmp_path, outage_s):
    outage = [{"kind": "station-outage", "at_s": 0, "duration_s": outage_s}] if outage_s else []
    run = fly(tmp_path, RING | ONE_STATION | {"faults": outage})
    assert_result_landed_or_says_so(run, 3)
    assert run.summary["mission_s"] > max(outage_s, 7200)
    assert run.summary["stop_reason"] == "rounds"
    assert run.summary["updates_trained"] == run.summary["updates_aggregated"] == 36


def test_an_outage_of_the_station_to_the_end_is_told(tmp_path):
    outage = {"kind": "station-outage", "at_s": 0, "duration_s": 86400}
    run = failed(tmp_path, RING | ONE_STATION | {"faults": [outage]})
    assert_result_landed_or_says_so(run, 3)
    assert run.summary["stop_reason"] == "no model landed"


def test_the_result_is_the_model_as_the_ground_decoded_it(tmp_path):
    run = fly(tmp_path, RING | {"payload.codec": "float32"})
    saved = run.model_arrays()["parameters"]
    assert saved.tolist() == saved.astype("f4").tolist()
    assert_result_landed_or_says_so(run, 3)


@pytest.mark.parametrize("lost", [(11,), (11, 0)], ids=["closer", "closer and successor"])
def test_the_final_model_lands_though_its_closer_is_lost_while_it_waits(tmp_path, order, lost):
    faults = [{"kind": "loss", "satellite": order[position], "at_s": 1500} for position in lost]
    run = fly(tmp_path, RING | ONE_STATION | {"faults": faults})
    assert_result_landed_or_says_so(run, 3)
    assert run.rounds[-1]["end_s"] < 1500 < run.summary["mission_s"]
    assert run.summary["stop_reason"] == "rounds"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_under_any_faults_no_round_passes_the_last_and_the_result_landed(tmp_path, seed):
    faults = [
        {"kind": "reset", "rate_per_h": 30},
        {"kind": "bit-flip", "rate_per_h": 30},
        {"kind": "loss", "rate_per_h": 1},
        {"kind": "link-outage", "rate_per_h": 10, "duration_s": 200},
        {"kind": "station-outage", "rate_per_h": 10, "duration_s": 2000},
    ]
    run = flown(tmp_path, RING | {"seed": seed, "faults": faults, "training.patience_s": 5})
    assert_result_landed_or_says_so(run, 3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["loss", "bit-flip"])
@pytest.mark.parametrize(("position", "lap"), [(0, 1), (0, 2), (5, 2), (10, 2), (11, 1), (11, 3)])
def test_the_model_outlives_its_holder(tmp_path, undisturbed, order, kind, position, lap):
    fault = {
        "kind": kind,
        "satellite": order[position],
        "at_s": while_training(undisturbed, order[position], lap),
    }
    run = fly(tmp_path, RING | {"faults": [fault]})
    assert_sound(run)
    assert_result_landed_or_says_so(run, 3)
    assert run.summary["stop_reason"] == "rounds"
    assert len(laps(run)) >= 2
    assert min(row["updates"] for row in run.rounds) >= 10
    assert run.summary["updates_trained"] <= 12 * laps(run)[-1]


@pytest.mark.slow
@pytest.mark.parametrize("position", [1, 5, 11])
@pytest.mark.parametrize("kinds", [("loss", "bit-flip"), ("bit-flip", "loss"), ("bit-flip", "bit-flip")])
def test_the_model_outlives_both_its_holder_and_its_backup(tmp_path, undisturbed, order, position, kinds):
    """Each bit flip costs one stored record, and a satellite has several."""
    at_s = while_training(undisturbed, order[position], 2)
    faults = [
        {"kind": kind, "satellite": name, "at_s": at_s + repeat}
        for kind, name in zip(kinds, (order[position], order[position - 1]), strict=True)
        for repeat in range(6)
    ]
    run = fly(tmp_path, RING | {"faults": faults, "training.silence_s": 600})
    assert_sound(run)
    assert run.rounds[-1]["end_s"] > 600
    assert run.summary["stop_reason"] == "rounds"


def test_needless_offers_change_nothing(tmp_path, undisturbed):
    run = fly(tmp_path, RING | {"training.silence_s": 20})
    assert len(run.events("model_hop")) > 2 * len(undisturbed.events("model_hop"))
    assert run.summary["updates_trained"] == run.summary["updates_aggregated"] == 36


@pytest.mark.parametrize("position", [0, 6, 11])
def test_the_ring_steps_round_a_satellite_that_never_woke(tmp_path, order, position):
    run = fly(tmp_path, RING | {"faults": [{"kind": "loss", "satellite": order[position], "at_s": 0}]})
    assert_sound(run)
    assert laps(run)[-2:] == [2, 3]
    assert {row["updates"] for row in run.rounds} == {11}


@pytest.mark.slow
@pytest.mark.parametrize("cuts", [(2, 6), (5, 11), (8, 11), (9, 1)])
def test_a_split_ring_publishes_no_lap_twice_and_heals(tmp_path, undisturbed, order, cuts):
    """The links go just as the model crosses one, so that both sides hold a copy."""
    at_s = while_training(undisturbed, order[(cuts[0] + 1) % 12], 1)
    faults = [
        {"kind": "link-outage", "satellite": order[cut], "peer": order[(cut + 1) % 12], "at_s": at_s}
        | {"duration_s": 6000}
        for cut in cuts
    ]
    run = fly(tmp_path, RING | {"faults": faults, "training.rounds": 10, "duration_s": 20000})
    assert_sound(run)
    assert min(row["updates"] for row in run.rounds) > 6
    assert run.rounds[-1]["updates"] == 12
    assert run.summary["stop_reason"] == "rounds"


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_smallest_rings_turn(tmp_path, order, size):
    run = fly(tmp_path, RING | {"routing.order": order[:size]})
    assert_sound(run)
    assert [row["updates"] for row in run.rounds] == [size] * 3


@pytest.mark.parametrize("dead", [0, 1, 2])
def test_two_of_three_go_on(tmp_path, order, dead):
    fault = {"kind": "loss", "satellite": order[3 * dead], "at_s": 0}
    run = fly(tmp_path, RING | {"routing.order": order[:7:3], "faults": [fault], "training.rounds": 4})
    assert_sound(run)
    assert [(row["round"], row["updates"]) for row in run.rounds[-2:]] == [(3, 2), (4, 2)]


def test_an_impatient_ring_learns_to_wait_for_slow_links(tmp_path):
    hasty = {"training.patience_s": 0.01, "training.deadline_s": 0.01, "compute.flops": 1e9}
    slow = {"links.frame_loss": 0.4, "links.frame_bytes": 128, "links.isl.bit_rate_bps": 20_000}
    run = fly(tmp_path, RING | hasty | slow | {"training.rounds": 8})
    assert_sound(run)
    assert run.events("lap_void")
    assert run.summary["stop_reason"] == "rounds"


@pytest.mark.parametrize("closer_is_lost", [False, True])
def test_the_model_that_lands_is_as_good_as_the_one_that_the_last_lap_made(tmp_path, order, closer_is_lost):
    settings = RING | {"training.steps": 20, "compute.flops": 1e8, "data.partition": "dirichlet"}
    on_board = []
    run = fly(tmp_path, settings, progress=on_board.append)
    if closer_is_lost:
        [*_, last] = [hop["time_s"] for hop in run.events("model_hop") if hop["node"] == order[0]]
        outage = {"kind": "station-outage", "at_s": 0, "duration_s": last + 1}
        faults = [outage | {"station": each["name"]} for each in run.scenario["stations"]]
        faults.append({"kind": "loss", "satellite": order[-1], "at_s": last + 0.5})
        run = fly(tmp_path, settings | {"faults": faults})
    made = on_board[-1]["server_test_loss"]
    assert run.summary["test_loss"] == pytest.approx(made, rel=0.02 if closer_is_lost else 1e-3)
