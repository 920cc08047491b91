import random

import pytest

from mode_support import fly, prepared
from secure_sum_support import SECURE, STAGES, assert_is_fedavg, check_losses, survivors, time_stages

SIXTY = SECURE | {
    "constellation.walker": "53:60/5/1",
    "training.rounds": 2,
    "routing.protocol": "contact-graph",
    "data.partition": "iid",
}


@pytest.fixture(scope="module")
def stages_s(tmp_path_factory):
    return time_stages(tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("stage", STAGES)
def test_up_to_three_in_ten_may_be_lost_at_each_stage(tmp_path, stages_s, stage, count):
    check_losses(tmp_path, stages_s, stage, random.Random(f"{stage} {count}").sample(range(1, 11), count))


def losses(seed, names):
    rng = random.Random(seed)
    return [
        {"kind": "loss", "satellite": name, "at_s": 10 ** rng.uniform(-2, 0.5)}
        for name in rng.sample(names, 18)
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("mode", ["flat", "simultaneous"])
def test_three_in_ten_of_sixty_may_be_lost_in_mid_round(tmp_path, mode, seed):
    """No primary is among them, since it would take its whole cluster's updates with it."""
    settings, spared = SIXTY | {"training.mode": mode}, ()
    if mode == "simultaneous":
        spared = fly(tmp_path, settings).events("roles_assigned")[0]["clusters"]
    lost = losses(seed, [name for name in prepared(settings).sky.names if name not in spared])
    run = fly(tmp_path, settings | {"faults": lost})
    assert_is_fedavg(run, settings)
    assert 0 < len(survivors(run)[0]) < 60
    # In the next round the router may name the lost as primaries.
    for closed in run.events("sum_not_opened"):
        assert closed["reason"] == "too few to sum" and closed["satellites"] < 20


@pytest.mark.parametrize("seed", [3, 4])
def test_a_sum_stays_closed_when_lost_primaries_leave_a_fifth_of_the_updates(tmp_path, seed):
    settings = SIXTY | {"training.mode": "simultaneous"}
    lost = {"faults": losses(seed, prepared(settings).sky.names)}
    assert fly(tmp_path, settings | lost | {"privacy.secure_sum": False}).rounds[0]["updates"] == 11
    run = fly(tmp_path, settings | lost)
    [closed] = run.events("sum_not_opened")
    assert (closed["reason"], closed["satellites"]) == ("too few to sum", 11)
    assert [bool(names) for names in survivors(run)] == [False, True]
    assert_is_fedavg(run, settings)
