import random

import pytest

from mode_support import fly, prepared
from secure_sum_support import SECURE, STAGES, assert_is_fedavg, check_losses, survivors, time_stages


@pytest.fixture(scope="module")
def stages_s(tmp_path_factory):
    return time_stages(tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("stage", STAGES)
def test_up_to_three_in_ten_may_be_lost_at_each_stage(tmp_path, stages_s, stage, count):
    check_losses(tmp_path, stages_s, stage, random.Random(f"{stage} {count}").sample(range(1, 11), count))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("mode", ["flat", "simultaneous"])
def test_three_in_ten_of_sixty_may_be_lost_in_mid_round(tmp_path, mode, seed):
    settings = SECURE | {"training.mode": mode, "constellation.walker": "53:60/5/1", "training.rounds": 2}
    settings |= {"routing.protocol": "contact-graph", "data.partition": "iid"}
    rng = random.Random(seed)
    lost = [
        {"kind": "loss", "satellite": name, "at_s": 10 ** rng.uniform(-2, 0.5)}
        for name in rng.sample(prepared(settings).sky.names, 18)
    ]
    run = fly(tmp_path, settings | {"faults": lost})
    assert_is_fedavg(run, settings)
    assert 0 < len(survivors(run)[0]) < 60
    # In the next round the router still names the lost as primaries, and their whole clusters drop out.
    for closed in run.events("sum_not_opened"):
        assert closed["reason"] == "too few to sum" and closed["satellites"] < 20
