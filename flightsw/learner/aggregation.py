"""Merging models: `combine` at a primary and at the ground, then `advance` at the ground alone."""

from collections.abc import MutableMapping
from typing import ClassVar, Protocol

from flightsw.units import Floats, Ints


class Aggregator(Protocol):
    """A rule for merging, picked by `training.aggregator`."""

    name: ClassVar[str]

    def combine(
        self, parameters: Floats, samples: Floats | Ints, counts: Floats | Ints, ages: Floats | Ints
    ) -> Floats:
        """One model from `parameters` (n, p): finite, sorted by name, and with their angles unwrapped.

        For each model, `samples` is the rows behind it (above zero), `counts` the updates in it, and `ages`
        the rounds since the model that it started from.
        """

    def advance(self, current: Floats, combined: Floats, state: MutableMapping[str, bytes]) -> Floats:
        """The next global model. Whatever must last until the next round goes in `state`."""
