"""Merges models: the checks that every aggregator may rely on, and the record of which updates are in."""

from collections.abc import Iterable

import numpy as np

from flightsw.executive.core import Core
from flightsw.model import Model, update_author


def merge(core: Core, models: Iterable[Model], base: Model) -> Model:
    sound = _sound(core, models)
    if not sound:
        return Model(base.parameters, round_number=base.round_number)
    parameters = np.array([model.parameters for model in sound])
    # Angles a whole turn apart are the same angle, so each is taken in the turn nearest to the base.
    periods = core.mission.classifier.periods
    turns = np.divide(parameters - base.parameters, periods, out=np.zeros_like(parameters), where=periods > 0)
    parameters -= np.rint(turns) * periods
    samples, counts, ages = np.array(
        [
            (each.samples, max(len(each.updates), 1), max(base.round_number - each.round_number, 0))
            for each in sound
        ]
    ).T
    with core.meter("aggregator"):
        combined = core.mission.aggregator.combine(parameters, samples, counts, ages)
    updates = dict.fromkeys(update for model in sound for update in model.updates)
    return Model(
        core.checked("aggregator", combined),
        int(samples.sum()),
        updates,
        min(model.round_number for model in sound),
    )


def _sound(core: Core, models: Iterable[Model]) -> list[Model]:
    """Without repeats or faulty ones, in the order of their authors' names and never of arrival."""
    sound, seen = [], set()
    for model in sorted(models, key=lambda each: sorted((update_author(u), u) for u in each.updates)):
        if not np.isfinite(model.parameters).all():
            core.event("model_not_finite")
            core.drop_updates(model.updates, "not finite")
        elif model.samples <= 0:
            core.drop_updates(model.updates, "zero weight")
        elif not model.updates or model.updates not in seen:
            seen.add(model.updates)
            sound.append(model)
    return sound
