import numpy as np
import pytest

from flightsw import GROUND
from mode_support import failed, fly
from secure_sum_support import CLUSTERS, FLAT, assert_is_fedavg


@pytest.mark.parametrize(
    "more",
    [
        {"training.aggregator": "fedavgm", "training.weighting": "uniform", "privacy.sum_bits": 64},
        {"training.aggregator": "fedadam", "privacy.clip_norm": 1, "privacy.noise_multiplier": 0.1},
    ],
    ids=["fedavgm", "fedadam with noise"],
)
def test_it_changes_nothing_but_rounding_for_server_optimisers_and_noise(tmp_path, more):
    two_rounds = CLUSTERS | more | {"training.rounds": 2}
    secure = fly(tmp_path / "secure", two_rounds)
    plain = fly(tmp_path / "plain", two_rounds | {"privacy.secure_sum": False})
    assert secure.summary["sums_opened"] == 2
    np.testing.assert_allclose(*(run.model_arrays()["parameters"] for run in (secure, plain)), atol=1e-4)


def test_a_primary_sends_one_vector_down_for_its_whole_cluster(tmp_path):
    """The model is large enough to be a blob in the store, and to cross in pieces."""
    large = CLUSTERS | {"model.circuit": "reupload", "model.learner": "mlp", "model.hidden": [180, 180]}
    large |= {"training.rounds": 1, "links.frame_bytes": 4096, "payload.codec": "float32"}
    run = fly(tmp_path, large)
    assert_is_fedavg(run, large)
    down = [event for event in run.events("model_hop") if event["node"] == GROUND]
    assert max(event["updates"] for event in down) >= 3
    assert max(event["size_bytes"] for event in down) < 1.1 * 4 * run.summary["parameters"]


def test_with_one_station_and_no_relays_a_round_waits_for_enough_passes(tmp_path):
    madrid = [{"name": "Madrid", "lat_deg": 40, "lon_deg": -3}]
    settings = FLAT | {"links.always_connected": False, "stations": madrid, "duration_s": 86_400}
    run = fly(tmp_path, settings)
    assert_is_fedavg(run, settings)
    assert run.summary["sums_opened"] == 3


def test_a_mission_with_never_enough_in_reach_fails_for_that(tmp_path):
    settings = {"privacy.secure_sum": True, "privacy.sum_min_satellites": 12, "routing.max_hops": 0}
    assert "too few satellites were ever in reach" in failed(tmp_path, settings).summary["failure"]
