"""One local training: an optimiser asks an `Objective` for losses or gradients.

Cost is counted in evaluations, each one row's forward pass, and is known before the training starts.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from flightsw.contracts import Plugin
from flightsw.learning.learner import Architecture
from flightsw.units import Floats, Ints

Batch: TypeAlias = Ints | slice


class Optimizer(Plugin):
    """Moves the parameters in a local training, for any learner."""

    plugin_kind = "optimizer"

    @abstractmethod
    def evaluations(self, steps: int, rows: int, gradient_evaluations: Callable[[], int]) -> int:
        """An upper bound, given what one row's gradient costs. It never falls as `steps` grows."""

    def steps_per_epoch(self, rows: int) -> int:
        """How many steps make one pass over a satellite's rows, for `training.epochs`."""
        return 1

    @abstractmethod
    def minimize(self, objective: "Objective", steps: int, round_number: int) -> Floats:
        """The parameters after `steps` from `objective.start`. Randomness comes from `objective.rng`."""


@dataclass(eq=False)
class Objective:
    """The mean cross-entropy on some rows, plus proximal / 2 times the squared distance from `start`."""

    architecture: Architecture
    optimizer: Optimizer
    features: Floats
    labels: Ints
    start: Floats
    rng: np.random.Generator
    steps: int = 1
    """How many are wanted. Fewer may fit before the deadline."""
    proximal: float = 0.0
    state: dict[str, Any] = field(default_factory=dict)
    """A copy of the optimiser's `state` on this satellite. What is changed here is kept with the update."""
    calling: Callable[[str, str], AbstractContextManager[None]] = lambda _kind, _hook: nullcontext()
    """As `node.calling`, by the kind of plugin."""

    @property
    def trained_count(self) -> int:
        """How many of the first parameters an optimiser may move. The rest are running statistics."""
        return len(self.start) - self.architecture.statistics

    def batches(self, size: int, steps: int) -> Iterator[Batch]:
        """Each step's rows: all of a small shard, or else `size` of them, none twice in a shuffle."""
        rows = len(self.labels)
        if rows <= size:
            yield from (slice(None) for _ in range(steps))
            return
        for done in range(0, steps, rows // size):
            yield from self.rng.choice(rows, (min(rows // size, steps - done), size), replace=False)

    def losses(self, points: Floats, rows: Batch = slice(None)) -> Floats:
        """The objective at each of `points`, which has a row for each."""
        features, labels = self._take(rows)
        with self.calling("learner", "score"):
            losses = np.array([self.architecture.score(point, features, labels).loss for point in points])
        return self._with_penalty(losses, points)

    def gradient(self, point: Floats, rows: Batch = slice(None)) -> Floats:
        """Its gradient at one point, whose running statistics, if it has any, are updated in place."""
        with self.calling("learner", "loss_and_gradient"):
            _, gradient = self.architecture.loss_and_gradient(point, *self._take(rows))
            return self._with_pull(self.architecture.checked(gradient), point)

    def gradient_evaluations(self) -> int:
        """What one row's gradient costs."""
        return self.architecture.gradient_evaluations

    def device_s(self, steps: int) -> float:
        """The time that a training takes on a device, such as a QPU; 0 if it runs on the processor."""
        return 0.0

    def _take(self, rows: Batch) -> tuple[Floats, Ints]:
        if isinstance(rows, slice):
            return self.features[rows], self.labels[rows]
        # Several times as fast as indexing.
        return self.features.take(rows, 0), self.labels.take(rows)

    def _with_penalty(self, losses: Floats, points: Floats) -> Floats:
        if not self.proximal:
            return losses
        distances: Floats = np.square(points - self.start).sum(axis=1)
        return losses + self.proximal / 2 * distances

    def _with_pull(self, gradient: Floats, point: Floats) -> Floats:
        if not self.proximal:
            return gradient
        pull = point - self.start
        pull[self.trained_count :] = 0
        pull *= self.proximal
        pull += gradient
        return pull
