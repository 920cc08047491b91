"""The papers' baseline, "standard QFL": every satellite's update goes to the ground unmerged."""

from dataclasses import dataclass
from typing import Self

from flightsw import (
    GROUND,
    NEVER_NS,
    Cluster,
    Ground,
    InputError,
    Mission,
    Satellite,
    on_message,
    option,
    to_ns,
)
from flightsw_plugins.training.rounds import GroundRounds, Order, Result


@dataclass(frozen=True)
class Flat(GroundRounds):
    """Federated averaging with one tier: satellites train from the ground's model, and it averages them."""

    name = "flat"
    default_router = "direct"
    masks_updates = True

    wait_for_all: bool = option(
        False,
        "A round has no deadline, and ends only when everyone who can be reached in the mission has "
        "answered. A lost satellite then stops the training.",
    )

    def __post_init__(self) -> None:
        if self.wait_for_all and self.deadline_s is not None:
            raise ValueError("wait_for_all leaves a round no deadline: remove it, or deadline_s")

    def prepare(self, mission: Mission) -> Self:
        if self.wait_for_all and mission.router.name == "primary-secondary":
            raise InputError(
                'training.wait_for_all: the router "primary-secondary" picks only those who are near a '
                'station as a round starts. Use "direct" or "contact-graph".'
            )
        return self

    def timetable(self, ground: Ground, round_number: int) -> tuple[int, int]:
        if self.wait_for_all:
            return NEVER_NS, ground.now_ns + to_ns(self.round_s or 0)
        return super().timetable(ground, round_number)

    def assign(self, ground: Ground, deadline_ns: int) -> list[Cluster]:
        clusters = ground.clusters(deadline_ns)
        alone = [Cluster(name) for primary, members in clusters for name in (primary, *members)]
        # Near the mission's end some have no pass left, and a round without them would not be the average.
        return ground.memory.setdefault("everyone", alone) if self.wait_for_all and alone else alone

    @on_message(Order)
    async def take_part(self, satellite: Satellite, order: Order) -> None:
        number, deadline_ns = order.round_number, order.deadline_ns
        model = await self.train(satellite, order.model, number, deadline_ns)
        masked = await satellite.mask(model, order.model)
        satellite.send(GROUND, Result(number, masked), deadline_ns)
