"""sat-QFL's simultaneous mode: a cluster's secondaries all train from the same model at once."""

from dataclasses import dataclass
from typing import ClassVar

from flightsw import GROUND, Message, Model, Satellite, on_message, option
from flightsw_plugins.training.rounds import Order, Result, SynchronousRounds


class Assignment(Message):
    """From a primary to a secondary: train from this model, and answer by the deadline."""

    round_number: int
    model: Model
    deadline_ns: int


@dataclass(frozen=True)
class Simultaneous(SynchronousRounds):
    """Secondaries train at once, each primary averages them and trains on, and the ground averages those."""

    name: ClassVar[str] = "simultaneous"
    default_router: ClassVar[str] = "primary-secondary"

    primary_trains_on: bool = option(
        True, "A primary trains on from its cluster's average. Otherwise it trains beside its secondaries."
    )

    @on_message(Order)
    async def lead_cluster(self, primary: Satellite, order: Order) -> None:
        number, models = order.round_number, []
        # The last part of the round is kept for the primary's own training and the way down.
        cutoff_ns = _part_way(primary, order.deadline_ns, 0.6)
        for member in order.members:
            primary.send(member, Assignment(number, order.model, cutoff_ns), cutoff_ns)
        if not self.primary_trains_on:
            models.append(await primary.train(order.model, number, cutoff_ns))
        results = await primary.collect(
            Result, len(order.members), cutoff_ns, lambda result: result.round_number == number
        )
        model = primary.merge(models + [result.model for result in results], order.model)
        if self.primary_trains_on:
            model = await primary.train(model, number, _part_way(primary, order.deadline_ns, 0.7))
        primary.send(GROUND, Result(number, model), order.deadline_ns)

    @on_message(Assignment)
    async def take_part(self, secondary: Satellite, assignment: Assignment) -> None:
        number, deadline_ns = assignment.round_number, assignment.deadline_ns
        model = await secondary.train(assignment.model, number, _part_way(secondary, deadline_ns, 0.7))
        secondary.send(assignment.sender, Result(number, model), deadline_ns)


def _part_way(satellite: Satellite, deadline_ns: int, share: float) -> int:
    return satellite.now_ns + int(share * (deadline_ns - satellite.now_ns))
