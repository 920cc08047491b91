"""The papers' optimiser, from NLopt. A step is one evaluation of the loss on the whole shard."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import nlopt
import numpy as np

from flightsw import Floats, Objective, option


@dataclass(frozen=True)
class Cobyla:
    """Needs no gradient. Its first steps probe one parameter each, so it suits small circuits."""

    name: ClassVar[str] = "cobyla"
    trust_radius: float = option(1.0, "The size of the first steps, as SciPy's `rhobeg`.", gt=0, le=100)

    def evaluations(self, steps: int, rows: int, gradient_evaluations: Callable[[], int]) -> int:
        return steps * rows

    def minimize(self, objective: Objective, steps: int, round_number: int) -> Floats:
        best_loss, best = math.inf, objective.start
        failures: list[BaseException] = []

        def loss(point: Floats, _gradient: Floats) -> float:
            nonlocal best_loss, best
            try:
                value = float(objective.losses(point[np.newaxis])[0])
            except BaseException as error:  # NLopt would replace it with an error of its own
                failures.append(error)
                value = math.nan
            if math.isnan(value):
                search.force_stop()
            elif value < best_loss:
                best_loss, best = value, point.copy()
            return value

        search = nlopt.opt(nlopt.LN_COBYLA, len(best))
        search.set_min_objective(loss)
        search.set_initial_step(self.trust_radius)
        search.set_maxeval(steps)
        search.set_xtol_abs(1e-8)
        with suppress(nlopt.RoundoffLimited, nlopt.ForcedStop):
            search.optimize(objective.start)
        if failures:
            raise failures[0]
        return best if best_loss < math.inf else np.full_like(best, math.nan)
