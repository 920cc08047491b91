"""Small missions for the tests of training modes and routers, and local training with no mission round it."""

import flightsw_ground
import support
from flightsw import Trainer, stream
from flightsw_ground.control.preparation import prepare_flight
from flightsw_ground.scenario.loading import load

MODES = ("simultaneous", "sequential", "asynchronous", "flat", "orbital")
QUICK = {"model.circuit": "zz-real-amplitudes", "security.keys": "preshared", "training.steps": 2}
EXACT = {"payload.codec": "float64", "training.aggregator": "fedavg", "data.partition": "dirichlet"}


def fly(folder, overrides=None):
    return support.fly(folder, QUICK | (overrides or {}))


def prepared(overrides=None):
    return prepare_flight(load("default", support.SMALL | QUICK | (overrides or {})))


def failed(folder, overrides):
    try:
        fly(folder, overrides)
    except flightsw_ground.MissionFailed as failure:
        return failure.run
    raise AssertionError("The mission completed a round")


def train(flight, name, parameters, round_number):
    mission, rows = flight.mission, flight.dataset.shards[name].train
    training = mission.settings.training
    trainer = Trainer(
        mission.classifier, mission.optimizer, mission.backend, rows.features, rows.labels, training.proximal
    )
    rng = stream(mission.seed, "training", name, round_number)
    return trainer.fit(parameters, training.steps, round_number, rng, None)


def laps(run):
    return [event["round_number"] for event in run.events("model_published")]


def assert_sound(run):
    support.assert_accounted(run)
    assert run.summary["faults"] == []
    assert laps(run) == sorted(set(laps(run)))
