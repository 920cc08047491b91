"""The secure sum gives FedAvg's model whoever drops out, and says so when it cannot."""

from dataclasses import dataclass

import pytest

import flightsw_ground
from flightsw import GROUND, InputError, hookimpl, on_message
from flightsw.learning import UpdateStep
from flightsw_plugins.training.flat import Flat
from flightsw_plugins.training.rounds import Order, Result
from mode_support import fly, prepared
from secure_sum_support import (
    CLUSTERS,
    FLAT,
    STAGES,
    TIMED,
    assert_is_fedavg,
    check_losses,
    faults,
    survivors,
    time_stages,
)


@pytest.fixture(scope="module")
def stages_s(tmp_path_factory):
    return time_stages(tmp_path_factory.mktemp("clean"))


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES)
def test_three_in_ten_may_be_lost_at_each_stage(tmp_path, stages_s, stage):
    check_losses(tmp_path, stages_s, stage, [1, 2, 6])


def test_a_reset_at_each_stage_loses_nothing(tmp_path, stages_s):
    times_s = [600 * position + at_s for position, at_s in enumerate(stages_s.values())]
    resets = [fault for at_s in times_s for fault in faults("reset", range(1, 9), at_s)]
    run = fly(tmp_path, TIMED | {"faults": resets, "training.rounds": 5})
    assert_is_fedavg(run, TIMED | {"training.rounds": 5})
    assert (run.summary["resets"], run.summary["updates_aggregated"]) == (40, 50)


def test_clusters_give_the_same_with_primaries_and_relays_lost(tmp_path):
    lost = [*faults("loss", [11], 0.2), *faults("loss", [10], 600.05), *faults("loss", [9], 600.3)]
    run = fly(tmp_path, CLUSTERS | {"faults": lost, "duration_s": 20_000})
    assert_is_fedavg(run, CLUSTERS)
    assert all(event["dropped_out"] for event in run.events("sum_opened")[1:])
    assert run.summary["sums_opened"] == 3


def test_angles_a_whole_turn_away_are_brought_back_before_they_are_masked(tmp_path):
    @dataclass(frozen=True)
    class Turn(UpdateStep):
        name = "turn"

        def apply(self, satellite, values, round_number):
            return values + satellite.plan.index[satellite.name] * satellite.mission.architecture.periods

    class Plugin:
        update_steps = hookimpl(lambda self: [Turn])

    settings = FLAT | {"training.rounds": 1}
    assert_is_fedavg(fly(tmp_path, settings, plugins=[Plugin()]), settings)


def test_alone_it_works_shows_its_cost_and_flies_again_the_same_with_other_secrets(tmp_path):
    run, plain = fly(tmp_path / "secure", {"privacy.secure_sum": True}), fly(tmp_path / "plain")
    assert run.summary["updates_aggregated"] == plain.summary["updates_aggregated"]
    assert run.summary["bytes_on_air"] > plain.summary["bytes_on_air"] + run.summary["secure_sum_bytes"]
    assert min(run.summary["secure_sum_bytes"], run.summary["secure_sum_wait_s"]) > 0
    again = flightsw_ground.run(run.folder / "scenario.toml", out=tmp_path / "again")
    assert (again.events(), again.summary["model_sha256"]) == (run.events(), run.summary["model_sha256"])


def test_a_sum_of_too_few_stays_closed_and_the_account_says_so(tmp_path):
    settings = FLAT | {"privacy.sum_min_satellites": 8}
    run = fly(tmp_path, settings | {"faults": faults("link-outage", [1, 2, 3], 599, duration_s=550)})
    assert_is_fedavg(run, settings)
    assert run.summary["updates_dropped"] == {"too few to sum": 7}
    [participation] = [line for line in run.summary["verdict"] if line["resource"] == "participation"]
    assert "7 dropped: too few to sum" in participation["detail"]
    assert "too few to sum" in str(flightsw_ground.explain(run, "SAT-1-04", round=2))


def test_the_loss_of_most_holders_costs_one_round(tmp_path):
    run = fly(tmp_path, FLAT | {"faults": faults("loss", range(1, 8), 599)})
    assert_is_fedavg(run, FLAT)
    assert run.summary["updates_dropped"] == {"too few holders answered": 3}
    assert [len(names) for names in survivors(run)] == [10, 0, 3]


def test_an_update_out_of_range_is_left_out_and_named(tmp_path):
    run = fly(
        tmp_path,
        FLAT
        | {
            "faults": faults("poison", [4], 0, scale=1e6),
            "model.circuit": "reupload",
            "model.learner": "logistic",
        },
    )
    assert run.summary["updates_dropped"] == {"outside privacy.sum_range": 3}
    assert run.summary["updates_aggregated"] == 27


@pytest.mark.parametrize(
    ("choice", "reason"),
    [
        *(
            ({"training.mode": mode}, f'mode = "{mode}"')
            for mode in ("sequential", "asynchronous", "orbital", "fedsat")
        ),
        ({"training.aggregator": "median"}, "must see each update"),
        ({"training.primary_trains_on": True}, "primary_trains_on"),
        ({"payload.keep_fraction": 0.1}, "payload.keep_fraction"),
        ({"security.teleport_parameters": 2}, "bit for bit"),
        ({"privacy.sum_min_satellites": 13}, "no sum of fewer than 13"),
        ({"privacy.sum_bits": 16}, "could be out by 0.19"),
    ],
)
def test_a_choice_that_cannot_work_is_refused_with_the_reason(choice, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        prepared({"privacy.secure_sum": True} | choice)
    assert "privacy.s" in str(refusal.value)


def fly_mode(folder, take_part, more=None):
    @dataclass(frozen=True)
    class Mine(Flat):
        name = "mine"

    Mine.take_part = on_message(Order)(take_part)

    class Plugin:
        training_modes = hookimpl(lambda self: [Mine])

    try:
        return fly(folder, FLAT | {"training.mode": "mine"} | (more or {}), plugins=[Plugin()])
    except flightsw_ground.MissionFailed as failure:
        return failure.run


def test_a_mode_that_forgets_to_mask_faults_and_sends_nothing(tmp_path):
    async def take_part(self, satellite, order):
        satellite.send(
            GROUND, Result(order.round_number, await satellite.train(order.model, order.round_number))
        )

    run = fly_mode(tmp_path, take_part)
    assert "unmasked" in run.summary["faults"][0]["traceback"]
    assert not any(event["updates"] for event in run.events("model_hop"))


def test_masks_serve_once_even_if_a_mode_asks_twice_or_is_reset_before_it_sends(tmp_path):
    async def take_part(self, satellite, order):
        trained = await satellite.train(order.model, order.round_number)
        masked = await satellite.mask(trained, order.model)
        assert not (await satellite.mask(trained, order.model)).updates
        await satellite.sleep(20)
        satellite.send(GROUND, Result(order.round_number, masked))

    run = fly_mode(tmp_path, take_part, {"faults": faults("reset", [1, 2], 10)})
    assert_is_fedavg(run, FLAT)
    assert run.summary["updates_aggregated"] == 30
