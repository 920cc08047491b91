"""Optimisers that step against a minibatch's gradient.

They work in place, a piece at a time, so that no intermediate result is the size of the model.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from flightsw import Floats, Objective, Optimizer, option
from flightsw.learning import aligned_copy

_PIECE_SIZE = 1 << 15


@dataclass(frozen=True)
class Descent(Optimizer):
    learning_rate: float = option(0.03, "The step size in round 1.", gt=0, le=100)
    decay: float = option(0.4, "The step size falls as the round number to this power.", ge=0, le=1)
    batch_size: int = option(32, "The most rows in one step.", ge=1, le=10**9)

    def evaluations(self, steps: int, rows: int, gradient_evaluations: Callable[[], int]) -> int:
        return steps * min(rows, self.batch_size) * gradient_evaluations()

    def steps_per_epoch(self, rows: int) -> int:
        return max(rows // self.batch_size, 1)

    def rate(self, round_number: int) -> float:
        return self.learning_rate / math.pow(max(round_number, 1), self.decay)


@dataclass(frozen=True)
class Sgd(Descent):
    """Minibatch gradient descent, with the 1/sqrt(round) decay of sat-QFL's Proposition 1."""

    name = "sgd"
    learning_rate: float = option(0.5, "The step size in round 1.", gt=0, le=100)
    decay: float = option(0.5, "The step size falls as the round number to this power.", ge=0, le=1)

    def minimize(self, objective: Objective, steps: int, round_number: int) -> Floats:
        point, rate = aligned_copy(objective.start), self.rate(round_number)
        for rows in objective.batches(self.batch_size, steps):
            _descend(point, rate, objective.gradient(point, rows))
        return point


@dataclass(frozen=True)
class Adam(Descent):
    """Kingma and Ba's Adam, by default with fresh moments in each local training."""

    name = "adam"
    beta1: float = option(0.9, "The decay of the gradient's running mean.", ge=0, lt=1)
    beta2: float = option(0.999, "The decay of the squared gradient's running mean.", ge=0, lt=1)
    epsilon: float = option(
        1e-3, "Gradients well below this size take proportionally small steps.", ge=1e-30, le=1e6
    )
    keep_moments: bool = option(
        False, "Each satellite keeps its moments from one local training to the next."
    )

    def minimize(self, objective: Objective, steps: int, round_number: int) -> Floats:
        point, rate = aligned_copy(objective.start), self.rate(round_number)
        done, mean, square = objective.state.get("moments") or (0, np.zeros_like(point), np.zeros_like(point))
        for step, rows in enumerate(objective.batches(self.batch_size, steps), done + 1):
            self._step(step, rate, point, mean, square, objective.gradient(point, rows))
        if self.keep_moments:
            objective.state["moments"] = done + steps, mean, square
        return point

    def _step(self, step: int, rate: float, *arrays: Floats) -> None:
        """Each moment moves 1 - beta of the way to its new value, and the point by mean / sqrt(square)."""
        for point, mean, square, gradient in _pieces(*arrays):
            change = gradient - mean
            change *= 1 - self.beta1
            mean += change
            np.square(gradient, out=change)
            change -= square
            change *= 1 - self.beta2
            square += change
            size = square / (1 - self.beta2**step)
            np.sqrt(size, out=size)
            size += self.epsilon
            move = mean * (rate / (1 - self.beta1**step))
            move /= size
            point -= move


@dataclass(frozen=True)
class Spsa(Descent):
    """Spall's simultaneous perturbation: two losses a step, however many parameters there are."""

    name = "spsa"
    learning_rate: float = option(0.1, "The step size in round 1.", gt=0, le=100)
    perturbation: float = option(
        0.2, "How far every parameter is moved to take a difference.", ge=1e-9, le=10
    )

    def evaluations(self, steps: int, rows: int, gradient_evaluations: Callable[[], int]) -> int:
        return super().evaluations(steps, rows, lambda: 2)

    def minimize(self, objective: Objective, steps: int, round_number: int) -> Floats:
        point, squares = aligned_copy(objective.start), 0.0
        for step, rows in enumerate(objective.batches(self.batch_size, steps), 1):
            direction = _signs(objective, point)
            above, below = objective.losses(self._either_side(point, direction), rows).tolist()
            # Scaling by the differences seen so far calibrates the step with no extra circuits.
            squares += (above - below) ** 2
            if squares:
                rate = self.rate(round_number) * (above - below) / math.sqrt(squares / step)
                _descend(point, rate, direction)
        return point

    def _either_side(self, point: Floats, direction: Floats) -> Floats:
        points = np.outer(np.array([self.perturbation, -self.perturbation], point.dtype), direction)
        points += point
        return points


def _signs(objective: Objective, point: Floats) -> Floats:
    """1 or -1 at random for each trained parameter, and 0 for each running statistic."""
    signs = np.zeros_like(point)
    for (piece,) in _pieces(signs[: objective.trained_count]):
        piece[:] = 2 * objective.rng.integers(2, size=len(piece)) - 1
    return signs


def _descend(point: Floats, rate: float, direction: Floats) -> None:
    for moved, along in _pieces(point, direction):
        moved -= rate * along


def _pieces(*arrays: Floats) -> Iterable[Sequence[Floats]]:
    """Views of the same stretch of each array, small enough to stay in the processor's cache."""
    if (size := len(arrays[0])) <= _PIECE_SIZE:
        return [arrays]
    return ([array[first : first + _PIECE_SIZE] for array in arrays] for first in range(0, size, _PIECE_SIZE))
