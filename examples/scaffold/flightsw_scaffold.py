"""SCAFFOLD (Karimireddy et al., 2020), with option II: control variates correct each satellite's drift.

The paper's clients keep their own variates, c_i. Here the ground keeps them and sends each its c - c_i.
The steps are the same, but no lost reply, reset or rounding can part c from the mean of the c_i.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

import flightsw as fsw
from flightsw import CodecArray, Difference, Floats, Ground, Model, Objective, Satellite, option


class Order(fsw.Message):
    round_number: int
    deadline_ns: int
    model: Model
    correction: CodecArray


class Reply(fsw.Message):
    change: Difference
    variate: CodecArray


@dataclass(frozen=True)
class Scaffold(fsw.TrainingMode):
    """Federated SGD in which control variates correct each satellite's drift."""

    name = "scaffold"
    default_router = "contact-graph"
    default_settings: ClassVar = {
        "training.optimizer": "sgd",
        "training.learning_rate": 0.1,
        "training.decay": 0.0,
        "training.weighting": "uniform",
    }

    round_s: float = option(600.0, "The length of a round. Replies are due after 80% of it.", ge=1, le=1e7)
    global_rate: float = option(1.0, "The size of the ground's step.", gt=0, le=100)

    def prepare(self, mission: fsw.Mission) -> Self:
        if mission.chosen["optimizer"].name != "sgd":
            raise fsw.InputError('SCAFFOLD corrects the steps of SGD. Set training.optimizer = "sgd".')
        if any(step.guards_rows for step in mission.steps):
            raise fsw.InputError("SCAFFOLD's variates would give away what privacy.noise_multiplier hides.")
        return self

    @fsw.on_boot(Ground)
    async def serve(self, ground: Ground) -> None:
        model, wait_ns = ground.mission.initial_model, fsw.to_ns(0.8 * self.round_s)
        variates = {name: np.zeros_like(model.parameters) for name in ground.plan.satellites}
        for number in range(1, ground.settings.training.rounds + 1):
            while not (clusters := ground.clusters(ground.now_ns + wait_ns)):
                await ground.sleep(self.round_s)
            ground.begin_round(number)
            deadline_ns, end_ns = ground.now_ns + wait_ns, ground.now_ns + fsw.to_ns(self.round_s)
            names = [name for cluster in clusters for name in (cluster.primary, *cluster.members)]
            mean = sum(variates.values()) / len(variates)
            for name in names:
                order = Order(number, deadline_ns, model, CodecArray(mean - variates[name]))
                ground.send(name, order, deadline_ns)
            # Replies expire at the deadline, so none is from an earlier round.
            replies = await ground.collect(Reply, len(names), deadline_ns)
            variates |= {reply.sender: reply.variate.values for reply in replies}
            merged = ground.merge([self.global_rate * reply.change for reply in replies], model)
            model = ground.publish(ground.advance(model, merged), number)
            await ground.sleep_until(end_ns)

    @fsw.on_message(Order, Satellite)
    async def work(self, satellite: Satellite, order: Order) -> None:
        def fit(objective: Objective, steps: int) -> Floats:
            sgd: Any = objective.optimizer
            rate = sgd.learning_rate / order.round_number**sgd.decay
            point, correction = objective.start, order.correction.values
            for batch in objective.batches(sgd.batch_size, steps):
                point = point - rate * (objective.gradient(point, batch) + correction)
            # After a reset `fit` is not run again, so its second result must be stored with the update.
            objective.state["variate"] = (objective.start - point) / (steps * rate) - correction
            return point

        # Half of the time that is left is kept for the reply's journey.
        stop_ns = (satellite.now_ns + order.deadline_ns) // 2
        trained = await satellite.train(order.model, order.round_number, stop_ns, fit=fit)
        if trained.updates:
            reply = Reply(trained - order.model, CodecArray(satellite.state["variate"]))
            satellite.send(fsw.GROUND, reply, order.deadline_ns)


@fsw.hookimpl
def training_modes() -> list[type[Scaffold]]:
    return [Scaffold]
