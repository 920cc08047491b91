"""Classical learners in numpy: a perceptron with ReLU layers, and logistic regression, which has none."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from flightsw import Floats, Ints, option
from flightsw.learning import Architecture, ModelDesign, Problem
from flightsw_plugins.learners.classical import ClassicalLearner, in_batches


class Dense(Architecture):
    """Fully connected layers of these widths, from the features to the classes."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        layout: dict[str, tuple[int, ...]] = {}
        for number, (inputs, outputs) in enumerate(pairwise(widths), 1):
            layout |= {f"weights {number}": (inputs, outputs), f"biases {number}": (outputs,)}
        self.layout = layout
        self.flops_per_row = 2 * self.parameter_count + 30 * widths[-1]
        self._values_per_row = sum(widths)

    def probabilities(self, parameters: Floats, features: Floats) -> Floats:
        parts = self.split(parameters)
        found = np.empty((len(features), len(parts[-1])))
        for rows in in_batches(len(features), self._values_per_row):
            found[rows] = _forward(parts, features[rows])[-1]
        return np.exp(found, out=found)

    def loss_and_gradient(self, parameters: Floats, features: Floats, labels: Ints) -> tuple[float, Floats]:
        parts, gradient = self.split(parameters), np.empty_like(parameters)
        slopes, right = self.split(gradient), (np.arange(len(labels)), labels)
        *activations, log_probabilities = _forward(parts, features)
        error = np.exp(log_probabilities)
        error[right] -= 1
        error /= len(labels)
        for layer in reversed(range(len(activations))):
            np.matmul(activations[layer].T, error, out=slopes[2 * layer])
            np.add.reduce(error, out=slopes[2 * layer + 1])
            if layer:
                error = error @ parts[2 * layer].T
                error *= activations[layer] > 0
        return -float(log_probabilities[right].sum()) / len(labels), gradient


def _forward(parts: list[Floats], features: Floats) -> list[Floats]:
    """What enters each layer, and then the logarithm of each class's probability."""
    values = [np.asarray(features, parts[0].dtype)]
    for weights, biases in zip(parts[::2], parts[1::2], strict=True):
        if len(values) > 1:
            np.maximum(values[-1], 0, out=values[-1])
        values.append(values[-1] @ weights)
        values[-1] += biases
    logits = values[-1]
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return values


@dataclass(frozen=True)
class Logistic(ClassicalLearner):
    """Multinomial logistic regression."""

    name = "logistic"

    def design(self, problem: Problem) -> ModelDesign:
        dense = self._dense(problem.feature_count, problem.class_count)
        self.check_size(dense.parameter_count, "Use fewer features, or a smaller model.hidden.")
        parameters = np.zeros(dense.parameter_count, self.precision)
        # He's initialisation, which keeps the activations' size. The last layer starts at zero.
        for weights in dense.split(parameters)[:-2:2]:
            weights[:] = problem.rng.normal(0, np.sqrt(2 / len(weights)), weights.shape)
        return ModelDesign(problem.feature_count, problem.class_count, parameters)

    def architecture(self, design: ModelDesign) -> Dense:
        return self._dense(design.feature_count, design.class_count)

    def _dense(self, feature_count: int, class_count: int) -> Dense:
        return Dense((feature_count, class_count))


@dataclass(frozen=True)
class Mlp(Logistic):
    """A multilayer perceptron with ReLU."""

    name = "mlp"
    default_rates: ClassVar[Mapping[str, float]] = {"adam": 0.01}
    hidden: tuple[int, ...] = option((64,), "The width of each hidden layer.", ge=1, le=16_384)

    def _dense(self, feature_count: int, class_count: int) -> Dense:
        return Dense((feature_count, *self.hidden, class_count))
