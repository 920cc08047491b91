"""orb-QFL: no server and no averaging. One model travels round a ring, and each satellite trains on from it.

A lap is a round. The ground gets the model once: after the last lap, or at the last call, which is the
last chance to reach it before the mission ends. `baton.py` keeps the model alive on the way.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar, Self, cast

from msgspec.structs import replace

from flightsw import (
    GROUND,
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
from flightsw_plugins.training.baton import Baton, Keeper, hand_on, take, void

_STARTERS = 3
_MOST_DOUBLINGS = 6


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

    deadline_s: float = option(120.0, "The longest that one satellite trains.", gt=0)
    patience_s: float = option(
        30.0, "How much longer than planned a journey may take. It doubles with each void lap in a row.", gt=0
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
        order, name, due_ns = _ring(satellite).order, satellite.name, 0
        if name in order[:_STARTERS]:
            for step in pairwise(order[: order.index(name) + 1]):
                due_ns = _arrival_ns(
                    satellite, *step, due_ns + to_ns(self.deadline_s), to_ns(self.patience_s)
                )
            await satellite.sleep_until(due_ns)
            if "taken" not in satellite.state:
                satellite.send(
                    name, Baton(satellite.mission.initial_model, 1, order[-1], (Keeper(name, 0, 0),))
                )

    @on_message(Baton)
    async def carry(self, satellite: Satellite, offered: Baton) -> None:
        if (baton := take(satellite, offered)) is None:
            return
        model = await satellite.train(baton.model, baton.lap, satellite.now_ns + to_ns(self.deadline_s))
        baton = replace(baton, model=model)
        if satellite.name == baton.closer and satellite.now_ns < baton.last_call_ns:
            baton = await self._close_lap(satellite, baton)
        await hand_on(satellite, baton, _ring(satellite).after, partial(self._due_ns, satellite))

    async def _close_lap(self, closer: Satellite, baton: Baton) -> Baton:
        if 2 * baton.visits <= len(_ring(closer).order):
            await closer.sleep(self.patience_s)
            return void(closer, baton, closer.name)
        if closer.state.get("published", 0) < baton.lap:
            closer.state["published"] = baton.lap
            closer.state["model"] = closer.publish(baton.model, baton.lap, fly_on=True)
        else:
            closer.drop(baton.model, "reset")
        call_ns = (
            closer.now_ns if baton.lap >= closer.settings.training.rounds else self._last_call_ns(closer)
        )
        if closer.state.get("call_ns") != call_ns:
            closer.state["call_ns"] = call_ns
            closer.send(closer.name, LastCall(call_ns))
        model = Model(baton.model.parameters, round_number=baton.lap)
        return replace(baton, model=model, lap=baton.lap + 1, visits=0, last_call_ns=call_ns)

    @on_message(LastCall)
    async def land(self, closer: Satellite, call: LastCall) -> None:
        await closer.sleep_until(call.time_ns)
        if closer.state["taken"][1] != closer.name or (model := closer.state.get("model")) is None:
            return
        while _ring(closer).arrival_ns(closer.mission, closer.name, GROUND, closer.now_ns) is not None:
            due_ns = _arrival_ns(closer, closer.name, GROUND, closer.now_ns, to_ns(self.patience_s))
            closer.send(GROUND, Landing(model), due_ns)
            await closer.sleep_until(due_ns)
        closer.event("model_stranded", round_number=model.round_number)
        _finish(closer, model)

    @on_message(Landing)
    async def welcome(self, ground: Ground, landing: Landing) -> None:
        ground.event("model_landed", round_number=landing.model.round_number)
        _finish(ground, landing.model)

    def _due_ns(self, holder: Satellite, baton: Baton, name: str) -> int | None:
        """When the holder should have heard that `name` has passed the model on; None if out of reach."""
        ring = _ring(holder)
        if ring.arrival_ns(holder.mission, holder.name, name, holder.now_ns) is None:
            return None
        patience_ns = to_ns(self.patience_s) << min(baton.lap - 1 - baton.model.round_number, _MOST_DOUBLINGS)
        lands = name == baton.closer and baton.lap >= holder.settings.training.rounds
        beyond = GROUND if lands else ring.after(name)
        trained_ns = _arrival_ns(holder, holder.name, name, holder.now_ns, patience_ns) + to_ns(
            self.deadline_s
        )
        passed_ns = _arrival_ns(holder, name, beyond, trained_ns, patience_ns)
        return _arrival_ns(holder, beyond, holder.name, passed_ns, patience_ns)

    def _last_call_ns(self, closer: Satellite) -> int:
        mission = closer.mission
        search = _ring(closer).search(mission)
        last_ns = search.last_departure_ns(closer.name, GROUND, closer.now_ns, mission.duration_ns)
        margin_ns = min(2 * to_ns(self.patience_s), mission.duration_ns // 10)
        return mission.duration_ns if last_ns is None else last_ns - margin_ns


def _ring(node: Node) -> Ring:
    return cast(Ring, node.mission.router)


def _arrival_ns(node: Node, source: str, destination: str, ready_ns: int, patience_ns: int) -> int:
    """The planned arrival of a message that is slow to leave, and slow to arrive."""
    late_ns = ready_ns + patience_ns
    return (_ring(node).arrival_ns(node.mission, source, destination, late_ns) or late_ns) + patience_ns


def _finish(node: Node, model: Model) -> None:
    node.finish("rounds" if model.round_number >= node.settings.training.rounds else "duration")
