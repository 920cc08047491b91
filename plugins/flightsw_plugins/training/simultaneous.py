"""sat-QFL's simultaneous mode: a cluster's secondaries all train from the same model at once."""

from dataclasses import dataclass
from typing import Self

from flightsw import InputError, Message, Mission, Model, Satellite, on_message
from flightsw_plugins.training.clusters import TwoTiers
from flightsw_plugins.training.rounds import Order, Result


class Assignment(Message):
    """From a primary to a secondary: train from this model, and answer by the deadline."""

    round_number: int
    model: Model
    deadline_ns: int


@dataclass(frozen=True)
class Simultaneous(TwoTiers):
    """A cluster's satellites train at once, their primary averages them, and the ground averages those."""

    name = "simultaneous"
    masks_updates = True

    def prepare(self, mission: Mission) -> Self:
        if self.primary_trains_on and mission.masking:
            raise InputError(
                "privacy.secure_sum cannot work with training.primary_trains_on, since a primary cannot read "
                "its secondaries' model. Remove one of them."
            )
        return super().prepare(mission)

    async def train_cluster(
        self, primary: Satellite, order: Order, members: tuple[str, ...], cutoff_ns: int
    ) -> Model:
        for member in members:
            primary.send(member, Assignment(order.round_number, order.model, cutoff_ns), cutoff_ns)
        return await average(primary, order, len(members), cutoff_ns)

    @on_message(Assignment)
    async def take_part(self, secondary: Satellite, assignment: Assignment) -> None:
        number, deadline_ns = assignment.round_number, assignment.deadline_ns
        model = await self.train(secondary, assignment.model, number, deadline_ns)
        masked = await secondary.mask(model, assignment.model)
        secondary.send(assignment.sender, Result(number, masked), deadline_ns)


async def average(primary: Satellite, order: Order, count: int, cutoff_ns: int) -> Model:
    """The average of a round's results, once `count` have come or the cutoff has."""
    results = await primary.collect(
        Result, count, cutoff_ns, lambda result: result.round_number == order.round_number
    )
    return primary.merge([result.model for result in results], order.model)
