"""One local training, as a job: capped by its deadline beforehand, and accounted for when it ends."""

from bisect import bisect_right
from functools import partial

import numpy as np

from flightsw.executive.core import Core
from flightsw.executive.jobs import Processor
from flightsw.learner import Trainer
from flightsw.model import Model, update_id
from flightsw.streams import stream
from flightsw.units import Floats


class LocalTraining:
    def __init__(self, core: Core, processor: Processor) -> None:
        mission = core.mission
        self._core = core
        self._processor = processor
        self._rows = {"train": core.provision.train.unpack(), "test": core.provision.held_out.unpack()}
        self.samples = len(self._rows["train"][1])
        self._trainer = Trainer(
            mission.classifier,
            mission.optimizer,
            mission.backend,
            *self._rows["train"],
            mission.settings.training.proximal,
        )

    async def train(self, model: Model, round_number: int, deadline_ns: int) -> Model:
        core, room_ns = self._core, deadline_ns - self._processor.free_ns
        steps = core.mission.settings.training.steps
        timing = {"round_number": round_number, "needed_ns": self._cost_ns(steps), "room_ns": room_ns}
        if timing["needed_ns"] > room_ns:
            steps = bisect_right(range(1, steps), room_ns, key=self._cost_ns)
            core.count("trainings_cut_short")
            core.event("training_cut_short", steps=steps, **timing)
        if not steps:
            return model
        work, cost_ns = partial(self._fit, model.parameters, steps, round_number), self._cost_ns(steps)
        parameters, scores = await self._processor.compute(work, self._flops(steps), cost_ns, "optimizer")
        for poison in core.provision.poison:
            if poison.start_ns <= core.now_ns < poison.end_ns:
                parameters = model.parameters + poison.scale * (parameters - model.parameters)
        update = update_id(core.index, core.store.next_number("updates"))
        core.count("circuit_evaluations", self._trainer.evaluations(steps))
        core.event("update_trained", update=update, steps=steps, **timing, **scores)
        if not np.isfinite(parameters).all():
            core.event("model_not_finite")
            core.drop_updates([update], "not finite")
            return model
        return Model(parameters, model.samples + self.samples, (*model.updates, update), model.round_number)

    def _flops(self, steps: int) -> float:
        return self._trainer.evaluations(steps) * self._core.mission.classifier.flops_per_row

    def _cost_ns(self, steps: int) -> int:
        return self._processor.cost_ns(self._flops(steps))

    def _fit(self, start: Floats, steps: int, round_number: int) -> tuple[Floats, dict[str, float]]:
        core = self._core
        rng = stream(core.mission.seed, "training", core.name, round_number)
        parameters = self._trainer.fit(start, steps, round_number, rng, partial(core.device, "qpu"))
        scores: dict[str, float] = {}
        for part, (features, labels) in self._rows.items():
            if len(labels) and np.isfinite(parameters).all():
                score = core.mission.classifier.score(parameters, features, labels)
                scores |= {f"{part}_loss": float(score.loss), f"{part}_accuracy": float(score.accuracy)}
        return parameters, scores
