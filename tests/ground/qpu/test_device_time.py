"""A training on a QPU takes the mission time that `flightsw qpu estimate` gives for it."""

import pytest

from flightsw_ground import qpu
from flightsw_ground.qpu import planning
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from support import SMALL, fly

ONE = {
    "security.keys": "preshared",
    "training.backend": "aer",
    "training.rounds": 1,
    "qpu.uses": ["training"],
    "qpu.satellites": ["SAT-1-03"],
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"training.estimator": "parameter-shift"},
        {"training.estimator": "parameter-shift", "training.shots": 100_000},
        {"training.optimizer": "cobyla", "training.steps": 200},
        {"training.optimizer": "spsa", "training.shots": 1},
        {"training.backend": "qiskit-ml", "model.circuit": "zz-real-amplitudes", "training.steps": 30},
    ],
    ids=str,
)
def test_the_time_on_board_is_the_estimates(settings):
    flight = prepare_flight(load("default", SMALL | ONE | settings))
    estimate = planning.estimate(planning.plan(flight.mission, flight.dataset)["training"])
    objective = planning._objective(flight.mission, flight.dataset.shards["SAT-1-03"].train)
    steps = flight.mission.settings.training.steps
    assert objective.device_s(steps) == pytest.approx(estimate.qpu_s, rel=0.01)


@pytest.mark.slow
def test_a_training_takes_that_time_and_is_cut_to_the_steps_that_fit(tmp_path):
    settings = ONE | {"training.batch_size": 4, "training.steps": 10, "training.deadline_s": 60}
    run = fly(tmp_path, settings)
    needed_s = qpu.estimate("default", SMALL | settings)["training"].qpu_s
    [cut] = run.events("training_cut_short")
    assert (cut["node"], cut["cause"], cut["needed_ns"]) == (
        "SAT-1-03",
        "device",
        pytest.approx(needed_s * 1e9),
    )
    [row] = [row for row in run.satellites if row["satellite"] == "SAT-1-03"]
    assert 0 < cut["steps"] == run.summary["qpu_jobs"] < 10
    assert row["compute_s"] == pytest.approx(needed_s * cut["steps"] / 10)
