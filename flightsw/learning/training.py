"""One local training, as a job: capped by its deadline beforehand, and accounted for when it ends."""

import math
from bisect import bisect_right
from collections.abc import Callable, MutableMapping
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from flightsw.declarations import FLIGHTSW
from flightsw.executive.jobs import JobCutShort
from flightsw.executive.values import fingerprint
from flightsw.learning import events
from flightsw.learning.model import Model, update_id
from flightsw.learning.objective import Objective
from flightsw.learning.steps import apply_steps
from flightsw.learning.tracing import TrainingBegun
from flightsw.payload import all_finite
from flightsw.units import Floats, whole_ns

if TYPE_CHECKING:
    from flightsw.learning.nodes import Satellite

Fit = Callable[[Objective, int], Floats]
_Calling = Callable[[str, str], AbstractContextManager[None]]
UPDATES_TRAINED = "updates"
_ROUNDS_KEPT = 64


async def train(
    satellite: "Satellite",
    model: Model,
    round_number: int,
    deadline_ns: int,
    fit: Fit | None,
    step_flops: float | None,
) -> Model:
    mission, own = satellite.mission, satellite.for_plugin(FLIGHTSW)
    learner = mission.learner
    own.emit(TrainingBegun(round_number))
    for label, hook in mission.round_hooks.items():
        with satellite.calling(label, "onboard_round_started"):
            hook(satellite=satellite.for_plugin(label), round_number=round_number)
    state = satellite.state if fit else satellite.for_plugin(mission.optimizer).state
    # Once, so that a rerun after a reset draws the same batches.
    repeat = await satellite.once(f"repeat {round_number}", partial(_count_repeat, own.state, round_number))

    def begin() -> tuple[Objective, dict[str, object]]:
        objective = _objective(satellite, model, round_number, repeat, dict(state))
        return objective, {key: fingerprint(value) for key, value in objective.state.items()}

    objective, state_before = begin()

    def flops(steps: int) -> float:
        if step_flops is not None:
            return steps * step_flops
        return learner.evaluations(objective, steps) * mission.architecture.flops_per_row

    def cost(steps: int) -> float:
        return _device_flops(satellite, objective, steps) or flops(steps)

    def work() -> tuple[Floats, dict[str, float]]:
        if fit:
            parameters = mission.architecture.checked(fit(objective, steps))
        else:
            with satellite.calling(learner, "fit"):
                parameters = mission.architecture.checked(learner.fit(objective, steps, round_number))
        return parameters, _scores(own, parameters)

    steps, start_ns = objective.steps, satellite.job_end_ns(0)
    on_device = objective.device_s(steps) > 0
    needed_ns, room_ns = satellite.job_end_ns(cost(steps)) - start_ns, whole_ns(deadline_ns - start_ns)
    if needed_ns > room_ns:
        steps = bisect_right(
            range(1, steps), deadline_ns, key=lambda count: satellite.job_end_ns(cost(count))
        )
        is_throttled = satellite.spacecraft.processor_speed < 1
        cause: Literal["device", "heat", "time"] = (
            "device" if on_device else "heat" if is_throttled else "time"
        )
        own.emit(events.TrainingCutShort(steps, round_number, needed_ns, room_ns, cause))
    if not steps:
        return model
    try:
        parameters, scores = await satellite.compute(work, cost(steps), deadline_ns)
    except JobCutShort as cut:
        # Shed or throttled on the way, it yields the steps that it has paid for. A device is not asked twice.
        steps = 0 if on_device else bisect_right(range(1, steps), cut.done_flops, key=cost)
        own.emit(events.TrainingCutShort(steps, round_number, needed_ns, room_ns, cut.cause))
        if not steps:
            return model
        objective, state_before = begin()
        parameters, scores = await satellite.compute(work, 0, deadline_ns)

    serial = own.state[UPDATES_TRAINED] = satellite.updates_trained + 1
    update = update_id(satellite.plan.index[satellite.name], serial)
    own.count(learner.work_metric, round(flops(steps) / mission.architecture.flops_per_row))
    dtype = mission.design.dtype
    stepped = apply_steps(satellite, np.asarray(parameters, dtype), model.parameters, round_number)
    parameters = np.asarray(stepped, dtype)
    norm = _distance(parameters, model.parameters)
    own.emit(events.UpdateTrained(update, steps, round_number, needed_ns, room_ns, **scores, norm=norm))
    if norm is None and not all_finite(parameters):
        own.emit(events.ModelNotFinite())
        own.emit(events.UpdatesDropped([update], "not finite"))
        return model
    _keep_changes(state, state_before, objective.state)
    return Model(parameters, model.samples + satellite.samples, (*model.updates, update), model.round_number)


def usual_flops(satellite: "Satellite") -> float:
    mission = satellite.mission
    objective = _objective(satellite, mission.initial_model, 1, 0, {})
    flops = mission.learner.evaluations(objective, objective.steps) * mission.architecture.flops_per_row
    return _device_flops(satellite, objective, objective.steps) or flops


def _device_flops(satellite: "Satellite", objective: Objective, steps: int) -> float:
    """The processor waits for a device, so its time is booked as the work that would take as long."""
    return objective.device_s(steps) * satellite.settings.compute.flops


async def _count_repeat(state: MutableMapping[str, Any], round_number: int) -> int:
    """How many trainings this satellite has begun in a round before this one."""
    begun = state.get("trainings", {})
    repeat: int = begun.pop(int(round_number), 0)
    if len(begun) > _ROUNDS_KEPT:
        del begun[next(iter(begun))]
    begun[int(round_number)] = repeat + 1
    state["trainings"] = begun
    return repeat


def _objective(
    satellite: "Satellite", model: Model, round_number: int, repeat: int, state: dict[str, Any]
) -> Objective:
    mission, settings = satellite.mission, satellite.settings.training
    own = satellite.for_plugin(FLIGHTSW)
    rows = own.rows
    usual = Objective(
        mission.architecture,
        mission.optimizer,
        rows.features,
        rows.labels,
        start=model.parameters.astype(mission.design.dtype),
        rng=satellite.rng("training", round_number, *([repeat] if repeat else [])),
        steps=satellite.training_steps,
        proximal=settings.proximal,
        state=state,
        calling=_calling_by_kind(own),
    )
    with satellite.calling(mission.learner, "objective"):
        return mission.learner.objective(usual, satellite.for_plugin(mission.learner), round_number)


def _calling_by_kind(own: "Satellite") -> _Calling:
    """Remembered, since an optimiser asks in every step."""
    if "calling" not in own.memory:
        chosen = own.mission.chosen
        own.memory["calling"] = cache(
            lambda kind, hook: own.calling(chosen[kind], hook, timed=kind != "learner")
        )
    calling: _Calling = own.memory["calling"]
    return calling


def _scores(satellite: "Satellite", parameters: Floats) -> dict[str, float]:
    scores: dict[str, float] = {}
    if not all_finite(parameters):
        return scores
    mission = satellite.mission
    with satellite.calling(mission.learner, "score", timed=False):
        for part, rows in (("train", satellite.rows), ("test", satellite.held_out)):
            if len(rows):
                score = mission.architecture.score(parameters, rows.features, rows.labels)
                scores |= {f"{part}_loss": float(score.loss), f"{part}_accuracy": float(score.accuracy)}
    return scores


def _distance(parameters: Floats, start: Floats) -> float | None:
    with np.errstate(all="ignore"):
        norm = float(np.linalg.norm(parameters - start))
    return norm if math.isfinite(norm) else None


def _keep_changes(state: MutableMapping[str, Any], before: dict[str, object], after: dict[str, Any]) -> None:
    """Only the changes, since the plugin's other handlers may have written meanwhile."""
    for key in before.keys() - after.keys():
        state.pop(key, None)
    for key, value in after.items():
        if fingerprint(value) != before.get(key):
            state[key] = value
