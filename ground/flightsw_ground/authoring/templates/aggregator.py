"""An aggregator. `combine` runs wherever models are merged, and `advance` on the ground alone."""

from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from flightsw import Floats, Ints, hookimpl, option


@dataclass(frozen=True)
class Example:
    """An average weighted by the square root of each model's rows."""

    name: ClassVar[str] = "example"

    server_rate: float = option(1.0, "How far the global model moves towards the average.", gt=0, le=2)

    def combine(self, parameters: Floats, samples: Ints, counts: Ints, ages: Ints) -> Floats:
        return np.asarray(np.average(parameters, axis=0, weights=np.sqrt(samples)))

    def advance(self, current: Floats, combined: Floats, state: MutableMapping[str, bytes]) -> Floats:
        return current + self.server_rate * (combined - current)


@hookimpl
def aggregators() -> list[type[Example]]:
    return [Example]
