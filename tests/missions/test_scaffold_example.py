"""The SCAFFOLD example, held to Algorithm 1 of its paper."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import flightsw_ground
from flightsw import InputError, Satellite, Service, hookimpl, on_boot

MODULE = Path(__file__).parents[2] / "examples" / "scaffold" / "flightsw_scaffold.py"
SATELLITES, ROUNDS, STEPS, LOCAL_RATE, GLOBAL_RATE = 6, 6, 8, 0.05, 1.5
SETTINGS = {
    "constellation.count": SATELLITES,
    "links.always_connected": True,
    "security.keys": "preshared",
    "runtime.isolation": "inline",
    "data.partition": "by-class",
    "model.learner": "logistic",
    "payload.codec": "float64",
    "training.mode": "scaffold",
    "training.rounds": ROUNDS,
    "training.steps": STEPS,
    "training.learning_rate": LOCAL_RATE,
    "training.global_rate": GLOBAL_RATE,
    "training.batch_size": 10_000,
}
# A training then takes over a minute, so that faults can strike in the middle of it.
SLOW = {"compute.flops": 1e5}


class Shards:
    """A plugin that copies out what the satellites were launched with."""

    def __init__(self):
        self.rows, self.mission = {}, None

    @hookimpl
    def services(self):
        @dataclass(frozen=True)
        class CopyShards(Service):
            name = "copy-shards"

            @on_boot(Satellite)
            async def copy(_, satellite):
                self.rows[satellite.name], self.mission = satellite.rows, satellite.mission

        return [CopyShards]


def fly(folder, overrides, *plugins):
    exact = {} if overrides.get("model.learner") == "circuit" else {"model.precision": "float64"}
    return flightsw_ground.run(
        "default", SETTINGS | exact | overrides, out=folder / "run", plugins=[MODULE, *plugins]
    )


def steps_heard(run):
    """For each round, the satellites whose updates were published, and the steps that each took."""
    trained = {event["update"]: event for event in run.events("update_trained")}
    return [
        {trained[update]["node"]: trained[update]["steps"] for update in event["updates"]}
        for event in run.events("model_published")
    ]


def algorithm_1(shards, rounds):
    """The paper's loop, in its letters: each client keeps c_i, and the server adds up their changes."""
    architecture, x = shards.mission.architecture, shards.mission.initial_model.parameters
    c, c_i = np.zeros_like(x), {name: np.zeros_like(x) for name in shards.rows}
    for sampled in rounds:
        delta_y, delta_c = [], []
        for name, steps in sampled.items():
            y, rows = x, shards.rows[name]
            for _ in range(steps):
                _, gradient = architecture.loss_and_gradient(y, rows.features, rows.labels)
                y = y - LOCAL_RATE * (gradient - c_i[name] + c)
            c_plus = c_i[name] - c + (x - y) / (steps * LOCAL_RATE)
            delta_y.append(y - x)
            delta_c.append(c_plus - c_i[name])
            c_i[name] = c_plus
        x = x + GLOBAL_RATE * np.mean(delta_y, axis=0)
        c = c + len(sampled) / len(c_i) * np.mean(delta_c, axis=0)
    return x


def fly_as_the_paper(folder, overrides):
    shards = Shards()
    run = fly(folder, overrides, shards)
    rounds = steps_heard(run)
    assert len(rounds) == ROUNDS and all(rounds)
    np.testing.assert_allclose(run.model.parameters, algorithm_1(shards, rounds), rtol=0, atol=1e-10)
    return run, rounds


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["logistic", "mlp", "circuit"])
def test_it_equals_the_paper_and_learns(tmp_path, learner):
    run, rounds = fly_as_the_paper(tmp_path, {"model.learner": learner})
    assert all(list(heard.values()) == [STEPS] * SATELLITES for heard in rounds)
    assert run.rounds[-1]["server_val_loss"] < run.rounds[0]["server_val_loss"]


def test_it_equals_the_paper_when_only_some_take_part(tmp_path):
    _, rounds = fly_as_the_paper(tmp_path, {"links.always_connected": False})
    assert any(0 < len(heard) < SATELLITES for heard in rounds)


def test_it_equals_the_paper_when_trainings_are_cut_short(tmp_path):
    _, rounds = fly_as_the_paper(tmp_path, {"compute.flops": 2e4})
    assert any(steps < STEPS for heard in rounds for steps in heard.values())


def test_it_equals_the_paper_through_resets(tmp_path):
    run, _ = fly_as_the_paper(tmp_path, SLOW | {"faults": [{"kind": "reset", "rate_per_h": 120}]})
    assert run.summary["resets"] > 50


def test_a_lost_reply_counts_as_not_taking_part(tmp_path):
    outage = {"kind": "link-outage", "at_s": 630, "duration_s": 500}
    run, rounds = fly_as_the_paper(tmp_path, SLOW | {"faults": [outage]})
    assert run.summary["updates_dropped"] == {"late": 1}
    assert [len(heard) for heard in rounds] == [6, 5, 6, 6, 6, 6]


def test_the_variates_double_the_payload(tmp_path):
    summary = fly(tmp_path, {}).summary
    models_bytes = 2 * ROUNDS * SATELLITES * summary["parameters"] * 8
    assert summary["payload_bytes"] == 2 * models_bytes


def test_another_optimiser_is_refused(tmp_path):
    with pytest.raises(InputError, match="steps of SGD"):
        fly(tmp_path, {"training.optimizer": "adam"})


def test_it_is_under_100_lines():
    assert len(MODULE.read_text().splitlines()) < 100
