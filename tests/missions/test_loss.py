"""Whole missions over links that lose many of their frames."""

import pytest

from support import assert_accounted, fly

KEYED = {"security.keys": "preshared"}


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["simultaneous", "sequential", "orbital"])
def test_bytes_on_air_for_each_update_stay_within_what_the_loss_needs(tmp_path, mode):
    def bytes_for_each_update(loss):
        run = fly(tmp_path, KEYED | {"training.mode": mode, "links.frame_loss": loss, "duration_s": 1800})
        assert_accounted(run)
        return run.summary["bytes_on_air"] / run.summary["updates_aggregated"]

    clean = bytes_for_each_update(0)
    for loss in (0.4, 0.8):
        assert bytes_for_each_update(loss) <= 2 / (1 - loss) ** 2 * clean


@pytest.mark.slow
@pytest.mark.parametrize("rate_bps", [1200, 256_000, 10_000_000])
def test_a_fifth_of_frames_lost_does_not_make_rounds_much_slower(tmp_path, rate_bps):
    links = {"links.ground.bit_rate_bps": rate_bps, "links.isl.bit_rate_bps": rate_bps}
    settings = KEYED | links | {"training.round_s": 0, "training.rounds": 6, "training.steps": 20}
    clean, lossy = (fly(tmp_path, settings | {"links.frame_loss": loss}).summary for loss in (0, 0.2))
    assert lossy["mission_s"] <= 2.5 * clean["mission_s"]
