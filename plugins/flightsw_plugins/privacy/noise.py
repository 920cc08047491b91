"""Differential privacy for all of a satellite's rows together, with no trust in any other node.

Each update is clipped to a norm C, so it lies within C of the zero update that rows which teach nothing would
give, and within 2 C of what any other rows would. Gaussian noise of z C then hides the one distance with
multiplier z, and the other with z / 2. That holds whatever the training did or remembered, and whatever model
it started from, so chains, partial sums and codecs need nothing more.

Orbits choose who takes part, and predictably, so there is no credit for sampling: each satellite is charged
in full for every update that it has noised, whether or not that ever arrived.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from flightsw import Event, Figures, Floats, InputError, Metric, Mission, Recorded, Satellite, option
from flightsw.learning import Form, UpdateStep

UPDATES_CLIPPED = Metric("updates_clipped", "Updates that were longer than `privacy.clip_norm`.")
_ACCOUNTANT = "dp-accounting, exact Gaussian"
_LEAST_MULTIPLIER = 1e-6


class UpdateNoised(Event):
    """An update was clipped and given noise, which counts towards its satellite's epsilon."""

    clipped: bool = False


class UpdateZeroed(Event):
    """A training had diverged. To drop it would tell of the rows, so only noise was sent."""

    warning = "update|updates not finite, and sent as noise alone"


@dataclass(frozen=True)
class DifferentialPrivacy(UpdateStep):
    """Differential privacy: each satellite clips its updates, and adds Gaussian noise."""

    name = "differential-privacy"
    table = "privacy"
    order = -500  # Before the usual 0, so that other steps see an update only once it is private.
    takes = gives = Form("difference")
    declares = (UpdateNoised, UpdateZeroed, UPDATES_CLIPPED)
    example_options: ClassVar[dict[str, Any]] = {"clip_norm": 1.0, "noise_multiplier": 0.01}

    clip_norm: float | None = option(
        None, "A longer update is scaled down to this Euclidean norm. Left out, none is.", ge=1e-9, le=1e9
    )
    noise_multiplier: float = option(
        0.0,
        "The standard deviation of each parameter's noise, in units of `clip_norm`. With 0 there is no "
        "guarantee.",
        ge=0,
        le=1e6,
    )
    delta: float = option(1e-5, "The delta at which epsilon is given.", ge=1e-30, le=0.5)

    def __post_init__(self) -> None:
        if self.noise_multiplier and self.clip_norm is None:
            raise ValueError(
                "noise_multiplier needs a clip_norm, since no noise can hide an update of any size. "
                "Set one, such as privacy.clip_norm = 1.0."
            )
        if 0 < self.noise_multiplier < _LEAST_MULTIPLIER:
            raise ValueError(f"noise_multiplier must be 0, or at least {_LEAST_MULTIPLIER:g}.")

    @property
    def enabled(self) -> bool:  # type: ignore[override]
        return self.clip_norm is not None

    @property
    def guards_rows(self) -> bool:
        return self.noise_multiplier > 0

    def prepare(self, mission: Mission) -> Self:
        backend, qpu = mission.chosen.get("backend"), mission.settings.qpu
        if (
            self.guards_rows
            and backend
            and backend.metered
            and any(map(qpu.chooses, mission.plan.satellites))
        ):
            raise InputError(
                f'privacy.noise_multiplier cannot cover training.backend = "{backend.name}", which would '
                "send satellites' rows to its provider. Train on a simulator, or set "
                'qpu.uses = ["evaluation"].'
            )
        if statistics := mission.architecture.statistics:
            mission.notes.append(
                f"The model's {statistics:,} running statistics tell of the rows too, so they share "
                "privacy.clip_norm and any noise with its weights. A network without batch normalisation "
                "will learn better."
            )
        return self

    def apply(self, satellite: Satellite, values: Floats, round_number: int) -> Floats:
        assert self.clip_norm is not None
        norm = math.sqrt(np.einsum("i,i", values, values, dtype=np.float64))
        if self.guards_rows and not math.isfinite(norm):
            satellite.emit(UpdateZeroed())
            values, norm = np.zeros_like(values), 0.0
        if clipped := norm > self.clip_norm:
            satellite.count(UPDATES_CLIPPED)
            values = values * (self.clip_norm / norm)
        if not self.guards_rows:
            return values
        satellite.emit(UpdateNoised(clipped))
        # The count rises in the step that stores the update, so no reset or repeat of a round can reuse it.
        rng = satellite.rng("privacy", round_number, satellite.updates_trained)
        noised: Floats = rng.standard_normal(len(values), values.dtype)
        noised *= self.noise_multiplier * self.clip_norm
        noised += values
        return noised

    def figures(self, mission: Mission, recorded: Recorded) -> Figures:
        if not self.guards_rows:
            return Figures(facts={"Privacy": "updates clipped, with no noise and so no guarantee"})
        noised = recorded.by_node(UpdateNoised)
        multiplier, most = self.noise_multiplier, max(map(len, noised.values()), default=0)
        worst = epsilon(multiplier, most, self.delta)
        summary = {
            "epsilon": worst,
            "epsilon_any_rows": epsilon(multiplier / 2, most, self.delta),
            "epsilon_updates": most,
            "epsilon_accountant": _ACCOUNTANT,
        }
        columns = {"epsilon": lambda name: epsilon(multiplier, len(noised.get(name, ())), self.delta)}
        fact = (
            f"epsilon {worst:,.2f} at delta {self.delta:g}, for the satellite with most updates ({most:,}); "
            f"{_ACCOUNTANT}"
        )
        return Figures(summary, columns, {"Privacy": fact})


@cache
def epsilon(noise_multiplier: float, updates: int, delta: float) -> float:
    """At rate 1, so many Gaussian mechanisms are exactly one with less noise."""
    if not updates:
        return 0.0
    from dp_accounting import get_epsilon_gaussian  # It loads SciPy, which no satellite has room for.

    with np.errstate(divide="ignore"):
        return float(get_epsilon_gaussian(noise_multiplier / math.sqrt(updates), delta))
