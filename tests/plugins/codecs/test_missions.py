"""The codecs in flight."""

import numpy as np
import pytest

from flightsw_ground import MissionFailed
from support import assert_accounted, fly

MISSION = {"security.keys": "preshared", "training.rounds": 6, "training.round_s": 60, "training.steps": 10}


@pytest.mark.slow
def test_deltas_learn_as_well_as_float32_on_an_eighth_of_the_bytes(tmp_path):
    """Rounding moves one seed's loss by a few percent either way, so the mean is what is compared."""
    loss_ratios = []
    for seed in range(1, 5):
        full, delta = (
            fly(tmp_path / codec, MISSION | {"seed": seed, "payload.codec": codec}).summary
            for codec in ("float32", "delta")
        )
        assert delta["updates_aggregated"] == full["updates_aggregated"] > 0
        assert delta["payload_bytes"] <= full["payload_bytes"] / 8
        loss_ratios.append(delta["test_loss"] / full["test_loss"])
    assert np.mean(loss_ratios) < 1.03


def test_a_reset_between_a_handout_and_its_reply_changes_nothing(tmp_path):
    slow = MISSION | {"payload.codec": "delta", "compute.flops": 1e6, "compute.boot_s": 1}
    calm = fly(tmp_path / "calm", slow)
    first = calm.events("update_trained")[0]
    reset = {"kind": "reset", "satellite": first["node"], "at_s": first["time_s"] - 1}
    upset = fly(tmp_path / "upset", slow | {"faults": [reset]})
    assert upset.summary["resets"] == 1
    assert upset.summary["payload_bytes"] == calm.summary["payload_bytes"]
    np.testing.assert_array_equal(upset.model_arrays()["parameters"], calm.model_arrays()["parameters"])
    assert_accounted(upset)


def test_a_fitted_width_gets_a_round_through_on_a_pad_too_short_for_the_full_one(tmp_path):
    scarce = MISSION | {
        "training.rounds": 1,
        "constellation.count": 1,
        "security.cipher": "otp",
        "security.preloaded_bytes": 2 * 500,
        "payload.codec": "quantized",
        "payload.bits": 16,
    }
    with pytest.raises(MissionFailed):
        fly(tmp_path / "full", scarce)
    assert fly(tmp_path / "fitted", scarce | {"payload.min_bits": 4}).summary["updates_aggregated"] == 1
