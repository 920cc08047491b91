"""Models that need several passes to cross, and small ones that stand in for them."""

import sys

import pytest

from flightsw_ground import InputError, MissionFailed
from support import assert_accounted, fly
from transfers import crossings

MLP = {"model.learner": "mlp", "security.keys": "preshared", "training.rounds": 2, "training.steps": 2}
LARGE = MLP | {"model.hidden": [512, 512], "constellation.walker": "53:4/1/0", "budgets.store_mib": 32}
"""A model of 285,000 parameters, which is 1.1 MB."""
PASSES = MLP | {
    "constellation.walker": "90:2/1/0",
    "stations": [{"name": "Pole", "lat_deg": 90, "lon_deg": 0}],
    "links.isl.links_per_satellite": 0,
    "links.ground.bit_rate_bps": 9600,
    "training.mode": "flat",
    "training.rounds": 1,
    "training.deadline_s": 40_000,
    "payload.codec": "float32",
    "duration_s": 40_000,
}
"""A pass carries about 550 kB."""


@pytest.mark.parametrize("model", [{"model.hidden": [512, 512]}, {"payload.model_bytes": 1_140_000}])
def test_a_model_crosses_over_several_passes_in_the_time_that_its_bytes_take(tmp_path, model):
    run = fly(tmp_path, PASSES | model)
    assert run.summary["updates_aggregated"] == 2
    crossed = list(crossings(run, 9600))
    assert len(crossed) == 4
    for size_bytes, passes, slowdown in crossed:
        assert size_bytes == pytest.approx(1_140_000, rel=0.01)
        assert passes >= 3
        assert 1 < slowdown < 1.1


def test_resets_in_mid_transfer_change_nothing_that_is_learnt(tmp_path):
    settings = PASSES | {"model.hidden": [512, 512], "payload.codec": "delta"}
    calm = fly(tmp_path / "calm", settings)
    faults = [
        {
            "kind": "reset",
            "satellite": hop["peer" if hop["node"] == "ground" else "node"],
            "at_s": hop["time_s"] - 5,
        }
        for hop in calm.events("model_hop")
    ]
    run = fly(tmp_path, settings | {"faults": faults})
    assert run.summary["resets"] == 4
    assert run.summary["model_sha256"] == calm.summary["model_sha256"]
    assert run.summary["bytes_on_air"] < calm.summary["bytes_on_air"] + 4 * 3 * 70_000


@pytest.mark.parametrize("seed", range(4))
def test_a_reset_may_come_between_the_last_piece_and_one_that_it_overtook(tmp_path, seed):
    lossy = {"links.frame_loss": 0.3, "links.frame_bytes": 16_384, "links.ground.bit_rate_bps": 256_000}
    settings = PASSES | lossy | {"seed": seed, "payload.model_bytes": 140_000}
    [hop, *_] = fly(tmp_path / "calm", settings).events("model_hop")
    reset = {"kind": "reset", "satellite": hop["node"], "at_s": hop["time_s"] + 1e-6}
    run = fly(tmp_path, settings | {"faults": [reset]})
    assert (run.summary["resets"], run.summary["updates_aggregated"]) == (1, 2)
    assert_accounted(run)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["simultaneous", "sequential", "asynchronous", "orbital"])
def test_a_stand_in_learns_the_same_and_needs_no_room_on_board(tmp_path, mode):
    settings = MLP | {"training.mode": mode, "training.rounds": 1, "payload.codec": "float32"}
    small = fly(tmp_path / "small", settings).summary
    run = fly(tmp_path, settings | {"payload.model_bytes": 200_000, "budgets.store_mib": 0.19})
    assert run.summary["model_sha256"] == small["model_sha256"]
    models = small["payload_bytes"] // (4 * small["parameters"])
    assert run.summary["payload_bytes"] == models * 200_000 < run.summary["bytes_on_air"]
    assert_accounted(run)


@pytest.mark.slow
def test_a_model_that_expires_half_sent_is_dropped_once_at_each_end(tmp_path):
    settings = PASSES | {"payload.model_bytes": 1_140_000}
    deadline_s = (
        min(hop["time_s"] for hop in fly(tmp_path, settings).events("model_hop") if hop["updates"]) - 60
    )
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, settings | {"training.deadline_s": deadline_s, "training.rounds": 2})
    run = failed.value.run
    assert run.summary["updates_dropped"] == {"late": run.summary["updates_trained"]}
    drops = [(event["node"], *event["updates"]) for event in run.events("updates_dropped")]
    assert len(drops) == len(set(drops)) > 2
    assert_accounted(run)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux only")
def test_a_primary_holds_few_of_its_clusters_models_in_memory(tmp_path):
    settings = MLP | {"model.hidden": [1024, 1024], "training.rounds": 1, "training.optimizer": "sgd"}
    settings |= {"budgets.memory_mib": 256, "budgets.store_mib": 256, "links.frame_bytes": 65_535}
    settings |= {
        "stations": [{"name": "Null", "lat_deg": 0, "lon_deg": 0, "antennas": 1}],
        "training.round_s": 3000,
    }
    settings |= {"links.isl.bit_rate_bps": 5e6, "routing.max_hops": 6, "runtime.isolation": "process"}
    run = fly(tmp_path, settings | {"links.ground.bit_rate_bps": 2e6, "training.learning_rate": 0.01})
    summary, model_mib = run.summary, 4 * run.summary["parameters"] / 2**20
    [members] = run.events("roles_assigned")[0]["clusters"].values()
    assert len(members) + 1 == summary["updates_aggregated"] == 12
    assert max(row["peak_store_mib"] for row in run.satellites) > 11 * model_mib
    assert summary["peak_rss_mib"] - summary["idle_rss_mib"] < 12 + 10 * model_mib


def test_a_store_too_small_for_the_model_is_refused_with_one_that_works(tmp_path):
    with pytest.raises(InputError, match=r"budgets\.store_mib is 2, but") as refusal:
        fly(tmp_path, LARGE | {"budgets.store_mib": 2})
    needed = float(str(refusal.value).rpartition("=")[2])
    run = fly(tmp_path, LARGE | {"budgets.store_mib": needed, "links.always_connected": True})
    assert run.summary["updates_aggregated"] == run.summary["updates_trained"] > 0


def test_a_stand_in_smaller_than_the_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"payload\.model_bytes is 1,000, but"):
        fly(tmp_path, MLP | {"payload.model_bytes": 1000})
