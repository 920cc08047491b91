"""The on-board kernel. With shots it is an ideal QPU, whose gradients need parameter shift."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from flightsw import Backend, Classifier, Device, Floats, Ints, Mission, Objective, option

# Forward, then back over both the state and its adjoint.
ADJOINT_EVALUATIONS = 3


@dataclass(frozen=True)
class Native(Backend):
    """The satellite's own state-vector simulator."""

    name: ClassVar[str] = "native"
    shots: int | None = option(
        None, "Samples of each circuit. Left out, probabilities are exact.", ge=1, le=10**9
    )

    def prepare(self, mission: Mission) -> Self:
        """Refuses before launch a circuit that parameter shift cannot train, if the optimiser needs it."""
        mission.optimizer.evaluations(1, 1, lambda: self.gradient_evaluations(mission.classifier))
        return self

    def outcomes(
        self,
        classifier: Classifier,
        weights: Floats,
        features: Floats,
        rng: np.random.Generator,
        device: Device,
    ) -> Floats:
        exact = np.stack([classifier.outcomes(vector, features) for vector in weights])
        if self.shots is None or not np.isfinite(exact).all():  # a diverged model must come out as one
            return exact
        return rng.multinomial(self.shots, exact / exact.sum(axis=-1, keepdims=True)) / self.shots

    def losses(self, objective: Objective, points: Floats, features: Floats, labels: Ints) -> Floats:
        if self.shots:
            return super().losses(objective, points, features, labels)
        return np.array([objective.classifier.score(point, features, labels).loss for point in points])

    def gradient(self, objective: Objective, point: Floats, features: Floats, labels: Ints) -> Floats:
        if self.shots:
            return super().gradient(objective, point, features, labels)
        return objective.classifier.loss_and_gradient(point, features, labels)[1]

    def gradient_evaluations(self, classifier: Classifier) -> int:
        return super().gradient_evaluations(classifier) if self.shots else ADJOINT_EVALUATIONS
