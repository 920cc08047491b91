"""What each mode means: on perfect links, a mission gives the model that a loop over the shards gives."""

import numpy as np
import pytest

from mode_support import EXACT, fly, prepared, train

EVERYONE = EXACT | {"routing.protocol": "primary-secondary", "routing.max_hops": 6}


def assert_same_model(run, expected):
    np.testing.assert_allclose(run.model_arrays()["parameters"], expected, rtol=0, atol=1e-9)


def rows(flight, *names):
    return sum(len(flight.dataset.shards[name].train) for name in names)


@pytest.mark.parametrize(
    "mode",
    [
        {"training.mode": "flat"},
        {"training.mode": "simultaneous"},
        {"training.mode": "asynchronous"},
    ],
    ids=lambda mode: mode["training.mode"],
)
def test_by_default_one_tier_and_two_are_both_federated_averaging(tmp_path, mode):
    flight = prepared(EVERYONE)
    names, model = flight.sky.names, flight.mission.initial_model.parameters
    weights = [rows(flight, name) for name in names]
    assert max(weights) > 2 * min(weights)
    for number in (1, 2, 3):
        model = np.average([train(flight, name, model, number) for name in names], 0, weights)
    assert_same_model(fly(tmp_path, EVERYONE | mode), model)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        {},
        {"training.weighting": "uniform"},
        {"training.aggregator": "median"},
        {"training.aggregator": "trimmed-mean"},
    ],
    ids=["fedavg", "uniform", "median", "trimmed-mean"],
)
@pytest.mark.parametrize("heard", [1, 2])
def test_asynchronous_steps_by_the_share_of_satellites_that_it_heard(tmp_path, rule, heard):
    settings = EXACT | {"training.mode": "asynchronous", "training.rounds": 1, "data.partition": "iid"}
    settings |= {"links.always_connected": True} | rule
    flight = prepared(settings)
    names, start = flight.sky.names, flight.mission.initial_model.parameters
    lost = [{"kind": "loss", "satellite": name, "at_s": 0} for name in names[heard:]]
    step = fly(tmp_path, settings | {"faults": lost}).model_arrays()["parameters"] - start
    mean = np.mean([train(flight, name, start, 1) for name in names[:heard]], axis=0)
    np.testing.assert_allclose(step, heard / 12 * (mean - start), atol=1e-4)


def chain(flight, members, model, number):
    for name in members:
        model = train(flight, name, model, number)
    return model


def average(flight, members, model, number):
    models = [train(flight, name, model, number) for name in members]
    return np.average(models, 0, [rows(flight, name) for name in members]) if members else model


@pytest.mark.parametrize(("mode", "in_cluster"), [("sequential", chain), ("simultaneous", average)])
def test_a_primary_trains_on_from_its_secondaries(tmp_path, mode, in_cluster):
    flight = prepared(EVERYONE)
    run = fly(tmp_path, EVERYONE | {"training.mode": mode, "training.primary_trains_on": True})
    model, rounds = flight.mission.initial_model.parameters, run.events("roles_assigned")
    assert max(len(members) for each in rounds for members in each["clusters"].values()) > 2
    for number, roles in enumerate(rounds, 1):
        clusters = roles["clusters"].items()
        models = [
            train(flight, primary, in_cluster(flight, members, model, number), number)
            for primary, members in clusters
        ]
        model = np.average(models, 0, [rows(flight, primary, *members) for primary, members in clusters])
    assert_same_model(run, model)


@pytest.mark.parametrize(
    "trouble",
    [{}, {"links.frame_loss": 0.2}, {"faults": [{"kind": "reset", "rate_per_h": 120}], "compute.flops": 1e5}],
    ids=["perfect", "lossy", "resets"],
)
def test_orbital_is_one_loop_round_the_ring(tmp_path, trouble):
    settings = EXACT | {"training.mode": "orbital"}
    flight = prepared(settings)
    model = flight.mission.initial_model.parameters
    for lap in (1, 2, 3):
        model = chain(flight, flight.mission.router.order, model, lap)
    assert_same_model(fly(tmp_path, settings | trouble), model)
