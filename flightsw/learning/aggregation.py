"""Merging models: `combine` wherever they meet, then `advance` at the ground alone."""

from abc import abstractmethod
from collections.abc import Iterable, MutableMapping
from typing import TYPE_CHECKING

import numpy as np

from flightsw.contracts import Plugin
from flightsw.learning.events import ModelNotFinite
from flightsw.learning.model import Difference, Model, update_author
from flightsw.payload import all_finite
from flightsw.units import Floats, Ints

if TYPE_CHECKING:
    from flightsw.learning.nodes import Node


class Aggregator(Plugin):
    """A rule for merging models."""

    plugin_kind = "aggregator"

    @abstractmethod
    def combine(
        self, parameters: Floats, samples: Floats | Ints, counts: Floats | Ints, ages: Floats | Ints
    ) -> Floats:
        """One model from the rows of `parameters`: finite, in the order of their authors, and aligned.

        For each model, `samples` is the rows behind it (above zero), `counts` the updates in it, and `ages`
        the rounds since the model that it started from.
        """

    @abstractmethod
    def advance(self, current: Floats, combined: Floats, state: MutableMapping[str, bytes]) -> Floats:
        """The next global model. Whatever must last until the next round goes in `state`."""


class WeightedMean(Aggregator):
    """A merge by a weighted mean. It takes one model at a time, so many large ones fit in memory."""

    @abstractmethod
    def weights(self, samples: Floats | Ints, counts: Floats | Ints, ages: Floats | Ints) -> Floats:
        """Each model's weight, from what `combine` is told of it."""

    def combine(
        self, parameters: Floats, samples: Floats | Ints, counts: Floats | Ints, ages: Floats | Ints
    ) -> Floats:
        """The mean. A subclass that replaces this is given all the models at once."""
        return _weighted_mean(parameters, self.weights(samples, counts, ages))


def _weighted_mean(rows: Iterable[Floats], weights: Floats) -> Floats:
    total: Floats | None = None
    for weight, row in zip(weights.tolist(), rows, strict=True):
        total = weight * row if total is None else np.add(total, weight * row, out=total)
    assert total is not None
    total /= float(weights.sum())
    return total


def merge(node: "Node", models: Iterable[Model], base: Model) -> Model:
    architecture, aggregator = node.mission.architecture, node.mission.aggregator
    origin, dtype = base.parameters, node.mission.design.dtype
    if not (sound := _sound(node, models)):
        return Model(origin, round_number=base.round_number)

    def aligned(model: Model) -> Floats:
        parameters = origin + model.parameters if isinstance(model, Difference) else model.parameters
        row: Floats = architecture.align(np.asarray(parameters, dtype)[np.newaxis], origin)[0]
        return row

    samples, counts, ages = np.array(
        [
            (each.samples, max(len(each.updates), 1), max(base.round_number - each.round_number, 0))
            for each in sound
        ]
    ).T
    with node.calling(aggregator, "combine"):
        if isinstance(aggregator, WeightedMean) and type(aggregator).combine is WeightedMean.combine:
            combined = _weighted_mean(map(aligned, sound), aggregator.weights(samples, counts, ages))
        else:
            rows = np.fromiter(map(aligned, sound), (np.float64, len(origin)), len(sound))
            combined = architecture.checked(aggregator.combine(rows, samples, counts, ages))
    updates = dict.fromkeys(update for model in sound for update in model.updates)
    oldest = min(model.round_number for model in sound)
    return Model(np.asarray(combined, dtype), int(samples.sum()), updates, oldest)


def _sound(node: "Node", models: Iterable[Model]) -> list[Model]:
    """Without repeats or faulty ones, in the order of their authors' names and never of arrival."""
    sound, seen = [], set()
    for model in sorted(models, key=lambda each: sorted((update_author(u), u) for u in each.updates)):
        if not all_finite(model.parameters):
            node.emit(ModelNotFinite())
            node.drop(model, "not finite")
        elif model.samples <= 0:
            node.drop(model, "zero weight")
        elif not model.updates or model.updates not in seen:
            seen.add(model.updates)
            sound.append(model)
    return sound
