"""The ground's half of sat-QFL's modes: assign roles, hand the model out, and average what comes back."""

from dataclasses import dataclass

from flightsw import (
    GROUND,
    Cluster,
    Ground,
    Message,
    Model,
    Node,
    Satellite,
    TrainingMode,
    on_boot,
    option,
    to_ns,
)
from flightsw_plugins.training.passes import crossed_ns, round_trip_ns

_LONGEST_ROUND_S = 600.0
_SHORTEST_DEADLINE_S = 30.0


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
class GroundRounds(TrainingMode):
    round_s: float | None = option(
        None,
        "The least time from one round's start to the next; 0 for none. Left out: 600 s, or less where "
        "the remaining rounds would not fit in `duration_s`.",
        ge=0,
        le=1e9,
    )
    deadline_s: float | None = option(
        None,
        "How long the ground waits for models. Left out: five sixths of a round, and 30 s at least; or, "
        "for a model that cannot go up and down in that time, until half the satellites' could; and "
        "with a secure sum and no relays, until enough satellites have had a pass.",
        ge=1e-6,
        le=1e9,
    )

    @on_boot(Ground)
    async def run_rounds(self, ground: Ground) -> None:
        model = ground.mission.initial_model
        for round_number in range(1, ground.settings.training.rounds + 1):
            while True:
                deadline_ns, next_start_ns = self.timetable(ground, round_number)
                if clusters := self.assign(ground, deadline_ns):
                    break
                await ground.sleep_until(ground.plan.next_change_ns(ground.name, ground.now_ns))
            ground.begin_round(round_number)
            names = [name for primary, members in clusters for name in (primary, *members)]
            base = ground.begin_sum(model, names, deadline_ns)
            for primary, members in clusters:
                ground.send(primary, Order(round_number, base, members, deadline_ns), deadline_ns)
            merged = await self.gather(ground, clusters, model, deadline_ns)
            model = ground.publish(ground.advance(model, merged), round_number)
            await ground.sleep_until(next_start_ns)

    def assign(self, ground: Ground, deadline_ns: int) -> list[Cluster]:
        return ground.clusters(deadline_ns)

    async def gather(self, ground: Ground, clusters: list[Cluster], model: Model, deadline_ns: int) -> Model:
        """The average of this round's results: all of them, or those that come by the deadline."""
        results = await ground.collect(
            Result, len(clusters), deadline_ns, lambda result: result.round_number == model.round_number + 1
        )
        return await ground.open_sum([result.model for result in results], model)

    async def train(self, satellite: Satellite, model: Model, round_number: int, deadline_ns: int) -> Model:
        """One satellite's training, which leaves time for the result to travel."""
        return await satellite.train(model, round_number, part_way(satellite, deadline_ns, 0.7))

    def timetable(self, ground: Ground, round_number: int) -> tuple[int, int]:
        """The deadline of a round that starts now, and the earliest start of the next."""
        now_ns, end_ns = ground.now_ns, ground.mission.duration_ns
        rounds_left = ground.settings.training.rounds - round_number + 1
        share_ns = min(to_ns(_LONGEST_ROUND_S), (end_ns - now_ns) // rounds_left)
        round_ns = share_ns if self.round_s is None else to_ns(self.round_s)
        wait_ns = max((round_ns or share_ns) * 5 // 6, to_ns(_SHORTEST_DEADLINE_S))
        if self.deadline_s:
            deadline_ns = now_ns + to_ns(self.deadline_s)
        else:
            deadline_ns = _allow_enough_passes(ground, _allow_crossing(ground, wait_ns))
        return min(deadline_ns, end_ns), now_ns + round_ns


def _allow_crossing(ground: Ground, wait_ns: int) -> int:
    """The usual deadline; or, if no model could go up and down by then, when half the satellites' could."""
    plan, now_ns, size_bytes = ground.plan, ground.now_ns, ground.mission.model_bytes
    contacts = plan.contacts(GROUND, now_ns, now_ns + wait_ns)
    if not contacts or min(round_trip_ns(each, size_bytes) for each in contacts) <= wait_ns:
        return now_ns + wait_ns
    # Twice the bytes, for framing, resending and training.
    fetched_ns = {name: crossed_ns(plan, GROUND, name, 2 * size_bytes, now_ns) for name in plan.satellites}
    landed_ns = sorted(
        crossed_ns(plan, name, GROUND, 2 * size_bytes, at_ns) for name, at_ns in fetched_ns.items()
    )
    # A satellite that could never answer is no reason to wait.
    in_time_ns = [each for each in landed_ns if each <= ground.mission.duration_ns] or landed_ns
    return in_time_ns[len(in_time_ns) // 2]


def _allow_enough_passes(ground: Ground, deadline_ns: int) -> int:
    """A secure sum needs several satellites. With no relays they may have to be met one after another."""
    mission, met = ground.mission, set[str]()
    if mission.masking and not mission.router.relays:
        for contact in ground.plan.contacts(GROUND, ground.now_ns):
            met |= {contact.peer} if mission.samples[contact.peer] else set()
            if len(met) == mission.masking.least_updates:
                return deadline_ns if contact.start_ns < deadline_ns else contact.end_ns
    return deadline_ns


def part_way(node: Node, deadline_ns: int, share: float) -> int:
    """The time at which a share of what remains before a deadline will have passed."""
    return node.now_ns + int(share * (deadline_ns - node.now_ns))
