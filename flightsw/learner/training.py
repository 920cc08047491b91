"""One local training. An optimiser asks an `Objective` for losses or gradients, and a backend answers.

A backend has to offer only outcome probabilities: losses and parameter-shift gradients follow from those. One
that can do better overrides those methods, or the whole fit. Cost is counted in evaluations, each one row's
forward pass, and is known before the training starts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol, TypeAlias

import numpy as np

from flightsw.learner.classifier import Classifier
from flightsw.units import Floats, Ints

Device: TypeAlias = Callable[[bytes], bytes]
Rows: TypeAlias = "Ints | slice"

# The most outcome probabilities asked of a backend in one call, which keeps memory flat on large shards.
MAX_OUTCOMES = 2**17


class Optimizer(Protocol):
    """A local optimiser, picked by `training.optimizer`."""

    name: ClassVar[str]

    def evaluations(self, steps: int, rows: int, gradient_evaluations: Callable[[], int]) -> int:
        """An upper bound, given what one row's gradient costs. It never falls as `steps` grows."""

    def minimize(self, objective: Objective, steps: int, round_number: int) -> Floats:
        """The parameters after `steps` from `objective.start`. Randomness comes from `objective.rng`."""


class Backend(Protocol):
    """What runs the circuit, picked by `training.backend`. Subclass it to inherit all but `outcomes`."""

    name: ClassVar[str]

    def outcomes(
        self,
        classifier: Classifier,
        weights: Floats,
        features: Floats,
        rng: np.random.Generator,
        device: Device,
    ) -> Floats:
        """Probabilities (n, rows, 2**qubits) for weights (n, weight_count). Qubit 0 is the lowest bit."""

    def losses(self, objective: Objective, points: Floats, features: Floats, labels: Ints) -> Floats:
        """The mean loss on these rows at each of `points` (n, parameter_count)."""
        classifier, total = objective.classifier, np.zeros(len(points))
        for part, measured in objective.measure(points[:, : classifier.weight_count], features):
            for index, point in enumerate(points):
                score = classifier.score(point, features[part], labels[part], measured[index])
                total[index] += score.loss * measured.shape[1]
        return total / len(labels)

    def gradient(self, objective: Objective, point: Floats, features: Floats, labels: Ints) -> Floats:
        """The gradient of the mean loss on these rows."""
        classifier, total = objective.classifier, np.zeros(len(point))
        for part, measured in objective.measure(classifier.shifted_weights(point), features):
            total += (
                classifier.loss_and_gradient(point, features[part], labels[part], measured)[1]
                * measured.shape[1]
            )
        return total / len(labels)

    def gradient_evaluations(self, classifier: Classifier) -> int:
        """What one row's gradient costs."""
        return classifier.shift_evaluations

    def evaluations(self, trainer: Trainer, steps: int) -> int:
        """An upper bound on what `fit` costs."""
        return trainer.optimizer.evaluations(
            steps, len(trainer.labels), lambda: self.gradient_evaluations(trainer.classifier)
        )

    def fit(self, objective: Objective, steps: int, round_number: int) -> Floats:
        """One whole local training from `objective.start`."""
        return objective.trainer.optimizer.minimize(objective, steps, round_number)


@dataclass(frozen=True, eq=False)
class Trainer:
    """A satellite's shard, and the means to train on it. `proximal` is FedProx's mu."""

    classifier: Classifier
    optimizer: Optimizer
    backend: Backend
    features: Floats
    labels: Ints
    proximal: float = 0.0

    def __post_init__(self) -> None:
        if len(self.labels) and not 0 <= self.labels.min() <= self.labels.max() < self.classifier.class_count:
            raise ValueError(f"labels must lie between 0 and {self.classifier.class_count - 1}")

    def evaluations(self, steps: int) -> int:
        """An upper bound on the circuit evaluations of `fit`, one row's forward pass being 1."""
        return self.backend.evaluations(self, steps) if steps and len(self.labels) else 0

    def fit(
        self, start: Floats, steps: int, round_number: int, rng: np.random.Generator, device: Device
    ) -> Floats:
        """New parameters. It touches no shared state."""
        start = np.array(start, np.float64)
        if not steps or not len(self.labels):
            return start
        return self.backend.fit(Objective(self, start, rng, device), steps, round_number)


class Objective:
    """The mean cross-entropy on a shard's rows, plus proximal / 2 times the squared distance from `start`."""

    def __init__(self, trainer: Trainer, start: Floats, rng: np.random.Generator, device: Device) -> None:
        self.trainer = trainer
        self.classifier = trainer.classifier
        self.start = start
        self.rng = rng
        self.device = device

    def batches(self, size: int, steps: int) -> Iterator[Rows]:
        """Each step's rows: all of a small shard, or else `size` of them, none twice in a shuffle."""
        rows = len(self.trainer.labels)
        if rows <= size:
            yield from (slice(None) for _ in range(steps))
            return
        for done in range(0, steps, rows // size):
            yield from self.rng.choice(rows, (min(rows // size, steps - done), size), replace=False)

    def losses(self, points: Floats, rows: Rows = slice(None)) -> Floats:
        """The objective at each of `points` (n, parameter_count), from one call of the backend."""
        trainer = self.trainer
        losses = trainer.backend.losses(self, points, trainer.features[rows], trainer.labels[rows])
        if trainer.proximal:
            losses = losses + trainer.proximal / 2 * np.square(points - self.start).sum(axis=1)
        return losses

    def gradient(self, point: Floats, rows: Rows = slice(None)) -> Floats:
        trainer = self.trainer
        gradient = trainer.backend.gradient(self, point, trainer.features[rows], trainer.labels[rows])
        return gradient + trainer.proximal * (point - self.start) if trainer.proximal else gradient

    def measure(self, weights: Floats, features: Floats) -> Iterator[tuple[slice, Floats]]:
        """The backend's outcomes for successive slices of `features`, in as few calls as memory allows."""
        size = max(1, MAX_OUTCOMES // (len(weights) << self.classifier.qubits))
        for first in range(0, len(features), size):
            part = slice(first, first + size)
            yield (
                part,
                self.trainer.backend.outcomes(
                    self.classifier, weights, features[part], self.rng, self.device
                ),
            )
