"""The ground's half of the modes that go in step: hand the model out, wait, average what comes back."""

from dataclasses import dataclass

from flightsw import Cluster, Ground, Message, Model, on_boot, option, to_ns


class Order(Message):
    """From the ground to a primary: run this round in your cluster."""

    round_number: int
    model: Model
    members: tuple[str, ...]
    deadline_ns: int


class Result(Message):
    """A trained or merged model, on its way back towards the ground."""

    round_number: int
    model: Model


@dataclass(frozen=True)
class SynchronousRounds:
    round_s: float = option(600.0, "The least time from one round's start to the next; 0 for none.", ge=0)
    deadline_s: float = option(500.0, "How long the ground waits for a round's models.", gt=0)

    @on_boot(Ground)
    async def run_rounds(self, ground: Ground) -> None:
        model = ground.mission.initial_model
        for round_number in range(1, ground.settings.training.rounds + 1):
            while not (clusters := ground.clusters()):
                await ground.sleep_until(ground.plan.next_change_ns(ground.name, ground.now_ns))
            next_start_ns = ground.now_ns + to_ns(self.round_s)
            ground.begin_round(round_number)
            merged = await self.gather(ground, clusters, model, round_number)
            model = ground.publish(ground.advance(model, merged), round_number)
            await ground.sleep_until(next_start_ns)

    async def gather(self, ground: Ground, clusters: list[Cluster], model: Model, round_number: int) -> Model:
        deadline_ns = min(ground.now_ns + to_ns(self.deadline_s), ground.mission.duration_ns)
        for primary, members in clusters:
            ground.send(primary, Order(round_number, model, members, deadline_ns), deadline_ns)
        results = await ground.collect(
            Result, len(clusters), deadline_ns, lambda result: result.round_number == round_number
        )
        return ground.merge([result.model for result in results], model)
