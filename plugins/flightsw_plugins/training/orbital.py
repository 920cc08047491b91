"""orb-QFL: no server and no averaging. One model travels round a ring, and each satellite trains on from it.

A lap is a round. The ground gets the model once: after the last lap, or at the last call, which is the
last chance to reach it before the mission ends. `baton.py` keeps the model alive on the way.
"""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

from msgspec.structs import replace

from flightsw import (
    GROUND,
    NEVER_NS,
    Ground,
    InputError,
    Message,
    Mission,
    Model,
    Node,
    Satellite,
    on_boot,
    on_message,
    option,
    to_ns,
)
from flightsw_plugins.routing.ring import Ring
from flightsw_plugins.training.baton import Baton, Keeper, hand_on, keep_watch, spoilt, take
from flightsw_plugins.training.reckoning import Reckoning

_STARTERS = 3


class LastCall(Message):
    """From a closer to itself."""

    time_ns: int


class Landing(Message):
    model: Model


@dataclass(frozen=True)
class Orbital:
    """One model is trained by each satellite of a ring in turn, and goes to the ground only at the end."""

    name: ClassVar[str] = "orbital"
    default_router: ClassVar[str] = "ring"
    # Nothing averages away the last satellite's bias, so the step size has to fall faster than elsewhere.
    default_settings: ClassVar[dict[str, object]] = {"training.decay": 1.0}

    deadline_s: float = option(120.0, "The longest that one satellite trains.", gt=0)
    patience_s: float = option(
        30.0, "How much longer than planned a journey may take. It doubles with each void lap in a row.", gt=0
    )
    silence_s: float = option(
        3600.0, "A satellite that has not seen the model for this long offers its last copy again.", ge=1
    )

    def prepare(self, mission: Mission) -> Self:
        if not isinstance(mission.router, Ring):
            raise InputError(
                f'training.mode = "orbital" needs a fixed ring, which the router "{mission.router.name}" '
                'does not give. Use "ring", or leave routing.protocol out.'
            )
        return self

    @on_boot(Satellite)
    async def start(self, satellite: Satellite) -> None:
        """The first satellite starts the first lap. The next ones do, if the model never comes."""
        reckoning, name = self._reckoning(satellite), satellite.name
        if name in reckoning.ring.order[:_STARTERS]:
            await satellite.sleep_until(reckoning.first_visit_ns(name))
            if "taken" not in satellite.state:
                closer, keepers = reckoning.ring.order[-1], (Keeper(name, 0, NEVER_NS),)
                satellite.send(name, Baton(satellite.mission.initial_model, 1, closer, keepers))
        await keep_watch(satellite, reckoning, to_ns(self.silence_s))

    @on_message(Baton)
    async def carry(self, satellite: Satellite, offered: Baton) -> None:
        if (baton := take(satellite, offered)) is None:
            return
        reckoning = self._reckoning(satellite)
        satellite.state["newest"] = baton.model.round_number
        model = await satellite.train(baton.model, baton.lap, satellite.now_ns + reckoning.training_ns)
        baton = replace(baton, model=model)
        if satellite.name == baton.closer and satellite.now_ns < baton.last_call_ns:
            baton = await self._close_lap(satellite, baton, reckoning)
        await hand_on(satellite, baton, reckoning)

    async def _close_lap(self, closer: Satellite, baton: Baton, reckoning: Reckoning) -> Baton:
        if closer.state.get("published") == baton.lap:
            closer.drop(baton.model, "superseded")
        elif following := await spoilt(closer, baton, reckoning):
            return following
        else:
            closer.state["published"] = baton.lap
            closer.state["model"] = closer.publish(baton.model, baton.lap, fly_on=True)
        is_last = baton.lap >= closer.settings.training.rounds
        call_ns = closer.now_ns if is_last else reckoning.last_call_ns(closer.name, closer.now_ns)
        if closer.state.get("call_ns") != call_ns:
            closer.state["call_ns"] = call_ns
            closer.send(closer.name, LastCall(call_ns))
        model = Model(baton.model.parameters, round_number=baton.lap)
        return replace(baton, model=model, lap=baton.lap + 1, visits=0, last_call_ns=call_ns)

    @on_message(LastCall)
    async def land(self, closer: Satellite, call: LastCall) -> None:
        await closer.sleep_until(call.time_ns)
        model, reckoning = closer.state.get("model"), self._reckoning(closer)
        if model is None or model.round_number < closer.state["newest"]:
            return
        while reckoning.reaches(closer.name, GROUND, closer.now_ns):
            due_ns = reckoning.arrival_ns(closer.name, GROUND, closer.now_ns)
            closer.send(GROUND, Landing(model), due_ns)
            await closer.sleep_until(due_ns)
        _finish(closer, model, "model_stranded")

    @on_message(Landing)
    async def welcome(self, ground: Ground, landing: Landing) -> None:
        _finish(ground, landing.model, "model_landed")

    def _reckoning(self, node: Node) -> Reckoning:
        ring = cast(Ring, node.mission.router)
        return Reckoning(node.mission, ring, to_ns(self.deadline_s), to_ns(self.patience_s))


def _finish(node: Node, model: Model, event: str) -> None:
    node.event(event, round_number=model.round_number)
    node.finish("rounds" if model.round_number >= node.settings.training.rounds else "duration")
