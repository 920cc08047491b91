"""Faults that the scenario injects. None fails the run, and every update is still accounted for."""

import pytest

from flightsw_ground import MissionFailed
from support import assert_accounted, fly

STEADY = {"links.always_connected": True, "security.keys": "preshared", "compute.flops": 1e6}


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("calm"), STEADY)


@pytest.fixture
def shake(tmp_path, calm):
    def shaken(fault, **settings):
        run = fly(
            tmp_path,
            STEADY | settings | {"faults": [{"satellite": calm.satellites[0]["satellite"], **fault}]},
        )
        assert_accounted(run)
        return run

    return shaken


def updates(run):
    return [row["updates"] for row in run.rounds]


def test_a_lost_satellite_never_comes_back(shake):
    assert updates(shake({"kind": "loss", "at_s": 300})) == [12, 11, 11]


def test_a_corrupted_model_is_found_and_never_trained_from(shake, calm):
    run = shake({"kind": "bit-flip", "at_s": calm.events("update_trained")[0]["time_s"] - 0.01, "bits": 3})
    assert len(run.events("record_corrupt")) == 1
    assert updates(run) == [11, 12, 12]


def test_traffic_goes_round_a_link_that_is_out(shake, calm):
    run = shake({"kind": "link-outage", "at_s": 0, "peer": "ground"})
    ends = {"ground", calm.satellites[0]["satellite"]}
    assert updates(run) == [12, 12, 12]
    assert not [hop for hop in run.events("model_hop") if {hop["node"], hop["peer"]} == ends]


def test_a_satellite_whose_links_are_all_out_misses_only_those_rounds(shake):
    assert updates(shake({"kind": "link-outage", "at_s": 590, "duration_s": 550})) == [12, 11, 12]


def test_with_the_only_station_out_no_round_completes(tmp_path):
    stations = [{"name": "Madrid", "lat_deg": 40.4, "lon_deg": -3.7}]
    with pytest.raises(MissionFailed, match="no model crossed a link"):
        fly(
            tmp_path,
            {
                "stations": stations,
                "faults": [{"kind": "station-outage", "at_s": 0}],
                "security.keys": "preshared",
            },
        )


@pytest.mark.parametrize(("aggregator", "low", "high"), [("fedavg", 0, 0.5), ("median", 0.75, 1)])
def test_poison_wrecks_an_average_and_not_a_median(shake, aggregator, low, high):
    settings = {"training.aggregator": aggregator, "training.steps": 30}
    assert (
        low < shake({"kind": "poison", "at_s": 0, "scale": -100}, **settings).summary["test_accuracy"] < high
    )


def test_a_rate_strikes_at_seeded_times(tmp_path):
    def strikes(seed):
        run = fly(tmp_path, STEADY | {"seed": seed, "faults": [{"kind": "reset", "rate_per_h": 90}]})
        assert run.summary["resets"] == sum(row["resets"] for row in run.satellites)
        return [(event["time_s"], event["node"]) for event in run.events("reset")]

    first = strikes(1)
    assert 15 < len(first) < 50
    assert first == strikes(1) != strikes(2)


def test_energy_is_the_declared_watts_over_the_time_spent(tmp_path):
    watts = {"idle_w": 1, "compute_w": 10, "send_w": 100, "receive_w": 0, "qkd_w": 0}
    watts |= {"hold_s": 0, "lock_w": 0, "listen_w": 0}
    run = fly(tmp_path, STEADY | {"power": watts, "links.ground.bit_rate_bps": 9600, "budgets.power_w": 1})
    row, mission_s = run.satellites[0], run.summary["mission_s"]
    trained_s = (
        sum(e["needed_ns"] for e in run.events("update_trained") if e["node"] == row["satellite"]) / 1e9
    )
    assert row["energy_j"] == pytest.approx(mission_s + 10 * trained_s + 100 * row["bytes_on_air"] * 8 / 9600)
    assert row["average_power_w"] == pytest.approx(row["energy_j"] / mission_s)
    assert not next(line for line in run.summary["verdict"] if line["resource"] == "power")["fits"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "unfit"),
    [
        ({"links.frame_loss": 1, "security.keys": "preshared"}, {"link"}),
        ({"links.ground.bit_rate_bps": 5, "security.keys": "preshared"}, {"link"}),
        ({"links.frame_loss": 1, "security.keys": "ml-kem"}, {"link"}),
        ({"budgets.store_mib": 0.001, "security.keys": "preshared"}, {"store"}),
        ({"security.eavesdrop_fraction": 1}, {"key"}),
    ],
)
def test_the_verdict_on_a_failed_mission_blames_what_failed(tmp_path, settings, unfit):
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, settings | {"duration_s": 1800})
    fits = {line["resource"]: line["fits"] for line in failed.value.run.summary["verdict"]}
    assert {resource for resource, verdict in fits.items() if verdict is False} == unfit | {"participation"}
    assert fits["time"] is None


def test_bits_that_flip_where_no_model_is_stored_do_nothing(shake, calm):
    assert shake({"kind": "bit-flip", "at_s": 0}).events() == calm.events()
