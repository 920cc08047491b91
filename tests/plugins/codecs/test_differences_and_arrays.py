"""What a mode sends besides whole models, under each codec."""

import numpy as np
import pytest

from flightsw_plugins.codecs import codecs
from operations_rig import FOUR
from support import assert_accounted, fly, write_plugin

PLUGIN = """
    from dataclasses import dataclass

    import numpy as np

    from flightsw import *

    class Start(Message):
        model: Model
        arrays: list[CodecArray]

    class Trained(Message):
        change: Model
        arrays: list[CodecArray]

    def array(shape, number):
        return 40 * np.sin(number + np.arange(np.prod(shape))).reshape(shape)

    @dataclass(frozen=True)
    class Changes(TrainingMode):
        name = "changes"
        default_router = "direct"
        send: str = option("difference", "What a satellite answers with.")
        with_arrays: bool = option(False, "Whether arrays travel too.")

        def arrays(self, node, number):
            shapes = [(1,), (3, 50), node.mission.initial_model.parameters.shape]
            return [CodecArray(array(shape, number)) for shape in shapes if self.with_arrays]

        def check(self, node, arrays, number):
            for sent, got in zip(self.arrays(node, number), arrays, strict=True):
                assert got.values.shape == sent.values.shape
                node.event("array_arrived", error=np.abs(got.values - sent.values).max() / 40)

        @on_boot(Ground)
        async def lead(self, ground):
            model, names = ground.mission.initial_model, ground.plan.satellites
            for number in range(1, ground.settings.training.rounds + 1):
                for name in names:
                    ground.send(name, Start(model, self.arrays(ground, number)))
                changes = []
                for reply in await ground.collect(Trained, len(names), NEVER_NS):
                    self.check(ground, reply.arrays, -number)
                    change = reply.change
                    if self.send == "model":
                        change = change.with_parameters(model.parameters + change.parameters)
                    changes.append(change)
                model = ground.publish(ground.merge(changes, model), number)

        @on_message(Start)
        async def train(self, satellite, start):
            number = start.model.round_number + 1
            self.check(satellite, start.arrays, number)
            trained = await satellite.train(start.model, number)
            change = trained - start.model
            if self.send == "model":
                change = trained.with_parameters(change.parameters)
            satellite.send(GROUND, Trained(change, self.arrays(satellite, -number)))

    @hookimpl
    def training_modes():
        return [Changes]
"""


def flown(folder, codec, settings):
    settings = {
        key: value for key, value in FOUR.items() if not key.endswith(("round_s", "deadline_s"))
    } | settings
    settings |= {"training.mode": "changes", "payload.codec": codec}
    run = fly(folder, settings, plugins=[write_plugin(folder, PLUGIN)])
    assert run.summary["faults"] == []
    assert run.summary["updates_aggregated"] == 4 * settings["training.rounds"]
    assert_accounted(run)
    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "learner"), [("difference", "circuit"), ("model", "circuit"), ("model", "logistic")]
)
def test_trained_minus_base_learns_as_well_under_delta_as_under_float32(tmp_path, send, learner):
    settings = {"model.learner": learner, "training.send": send, "training.rounds": 12, "training.steps": 10}
    loss_ratios = []
    for seed in (1, 2):
        full, delta = (
            flown(tmp_path, codec, settings | {"seed": seed}).summary for codec in ("float32", "delta")
        )
        assert full["test_accuracy"] > 0.8
        assert delta["payload_bytes"] < full["payload_bytes"] / 8
        loss_ratios.append(delta["test_loss"] / full["test_loss"])
    assert np.mean(loss_ratios) < 1.03


LARGEST_ERRORS = {"float16": 2**-11, "float32": 2**-24, "float64": 0, "quantized": 0.005, "delta": 0.005}


@pytest.mark.slow
@pytest.mark.parametrize("teleported", [0, 2])
@pytest.mark.parametrize("codec", [each.name for each in codecs()])
def test_arrays_travel_both_ways_and_count_as_payload(tmp_path, codec, teleported):
    settings = {"model.learner": "logistic", "security.teleport_parameters": teleported}
    without_bytes = flown(tmp_path, codec, settings).summary["payload_bytes"]
    run = flown(tmp_path, codec, settings | {"training.with_arrays": True})
    errors = [event["error"] for event in run.events("array_arrived")]
    assert len(errors) == 3 * 2 * 4 * 3
    assert max(errors) <= LARGEST_ERRORS[codec]
    value_bytes = (run.summary["payload_bytes"] - without_bytes) / (2 * 4 * 3 * (1 + 150 + 222))
    assert value_bytes == pytest.approx({"float16": 2, "float32": 4, "float64": 8}.get(codec, 1), abs=0.1)
