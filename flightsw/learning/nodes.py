"""What a handler is given: its `Node`, which is a `Satellite` or the `Ground`.

They add learning to the executive's node, through its public methods alone.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import DTypeLike

from flightsw.contracts import Cluster
from flightsw.declarations import FLIGHTSW
from flightsw.executive.node import BaseNode
from flightsw.learning import events
from flightsw.learning.aggregation import merge
from flightsw.learning.learner import Rows, Score
from flightsw.learning.model import Difference, Masked, Model
from flightsw.learning.steps import refuse_if_guarded
from flightsw.learning.tracing import NobodyChosen
from flightsw.learning.training import UPDATES_TRAINED, Fit, train, usual_flops
from flightsw.payload import all_finite
from flightsw.units import NEVER_NS, SECOND_NS, whole_ns

if TYPE_CHECKING:
    from flightsw.mission import Mission


class Node(BaseNode):
    """What satellites and the ground can both do. Times are mission time, in nanoseconds."""

    @property
    def mission(self) -> "Mission":
        """The `Mission`: the chosen plugins, `initial_model` and `duration_ns`."""
        return cast("Mission", self.software)

    def merge(self, models: Iterable[Model], base: Model) -> Model:
        """The aggregator's average, which holds all their updates. `base` is the model being improved.

        A `Difference` counts as added to `base`. Repeats, and models that are not finite or have no samples,
        are left out. With none it is `base`. Masked updates are added up, and stay masked.
        """
        given, masking = list(models), self.mission.masking
        if masking is None or not (masked := _masked_among(given)):
            return merge(self, given, base)
        with self.calling(masking, "add"):
            return masking.add(self.for_plugin(masking), masked)

    def begin_round(self, round_number: int) -> None:
        """Tell the observer that a round starts. Otherwise it starts where the last was published."""
        self.emit(events.RoundStarted(round_number))

    def publish(self, model: Model, round_number: int, *, fly_on: bool = False) -> Model:
        """Name the model that is scored for a round. Its updates now count as aggregated.

        Returns the same parameters with no updates in them, to start the next round from. Publishing the
        last round ends the mission, unless `fly_on` leaves that to `finish`.
        """
        self.emit(events.ModelPublished(int(round_number), list(model.updates), self._scorable(model)))
        if round_number >= self.settings.training.rounds and not fly_on:
            self.finish()
        return Model(model.parameters, round_number=round_number)

    def adopt(self, model: Model, round_number: int) -> Model:
        """As `publish`, for a model that a node keeps. It is scored on that node's held-out rows."""
        self.emit(events.ModelAdopted(round_number, list(model.updates), self._scorable(model)))
        return Model(model.parameters, round_number=round_number)

    def finish(self, reason: str = "rounds") -> None:
        """End the mission. The reason becomes the summary's `stop_reason`."""
        self.emit(events.MissionFinished(reason))

    def drop(self, model: Model, reason: str) -> None:
        """Account for the updates in a model that the protocol gives up."""
        if model.updates:
            self.emit(events.UpdatesDropped(list(model.updates), reason))

    def room_bytes(self, destination: str) -> int:
        """What one message can carry in the next contact towards a node, and under the key in hand."""
        now_ns, cipher = self.now_ns, self.mission.cipher
        hop = self.next_hop(destination, self.mission.model_bytes)
        contact = self.plan.next_contact(self.name, hop, now_ns) if hop else None
        if contact is None:
            return self.mission.model_bytes
        open_ns = contact.end_ns - max(now_ns, contact.start_ns)
        room_bytes = int(open_ns * contact.send_bps) // (8 * SECOND_NS)
        if cipher.messages_per_key == 1 and (key_bytes := self.pool(contact.peer).available_bytes):
            return min(room_bytes, max(key_bytes - cipher.key_bytes(0), 0))
        return room_bytes

    def _scorable(self, model: Model) -> bytes:
        _refuse_difference(model, "scored")
        if not all_finite(model.parameters):
            raise ValueError("The model is not finite")
        return np.asarray(
            self.mission.architecture.checked(model.parameters), self.mission.design.dtype
        ).tobytes()


class Satellite(Node):
    """A node with a shard of data to train on."""

    @property
    def rows(self) -> Rows:
        """The `Rows` that it trains on, read-only."""
        return self._read_rows("train")

    @property
    def held_out(self) -> Rows:
        """The `Rows` that it keeps for its own test."""
        return self._read_rows("held_out")

    @property
    def samples(self) -> int:
        """The number of rows that it trains on."""
        return len(self.for_plugin(FLIGHTSW).rows)

    @property
    def training_steps(self) -> int:
        """The steps in one local training: as commanded, or by `training.epochs` or `training.steps`."""
        training, steps = self.settings.training, self.settings.training.steps
        if training.epochs is not None:
            steps = math.ceil(training.epochs * self.mission.optimizer.steps_per_epoch(self.samples))
        return int(self.parameters.get("training_steps", steps))

    @property
    def training_flops(self) -> float:
        """What one local training costs, for `job_end_ns`."""
        return usual_flops(self)

    @property
    def updates_trained(self) -> int:
        """How many local trainings it has finished."""
        return int(self.for_plugin(FLIGHTSW).state.get(UPDATES_TRAINED, 0))

    async def train(
        self,
        model: Model,
        round_number: int,
        deadline_ns: int = NEVER_NS,
        *,
        fit: Fit | None = None,
        step_flops: float | None = None,
    ) -> Model:
        """Train on from a model, for the steps that fit before the deadline. That adds one update to it.

        With no rows, or no time for one step, it is the same model. `fit(objective, steps)` is a training of
        your own, which returns the parameters; its `objective.state` is this plugin's. A step of it costs
        `step_flops`, or else what the scenario's optimiser would.
        """
        _refuse_difference(model, "trained")
        if fit:
            refuse_if_guarded(self.mission.steps, "trains with a `fit` of its own")
        if not self.samples:
            return model
        work = partial(train, self, model, round_number, deadline_ns, fit, step_flops)
        return await self.once(f"train {round_number} {model.updates}", work)

    async def mask(self, trained: Model, base: Model) -> Model:
        """What to send for a model that was trained from `base`: masked, if a secure sum flies.

        `base` is what the ground's `begin_sum` gave, as it arrived. A satellite adds to each sum once.
        """
        if (masking := self.mission.masking) is None:
            return trained
        if not base.terms:
            raise ValueError("This model belongs to no secure sum. Hand out what `begin_sum` gives")
        return await self.once("mask", partial(masking.mask, self.for_plugin(masking), trained, base))

    async def score(self, model: Model, rows: Rows | None = None) -> Score:
        """Any model's `Score` on some rows, or else on those that it trains on; NaN for none. It is a job."""
        _refuse_difference(model, "scored")
        architecture, scored = self.mission.architecture, self.rows if rows is None else rows
        if not len(scored):
            return Score(np.nan, np.nan)
        work = partial(architecture.score, model.parameters, scored.features, scored.labels)
        return await self.compute(work, len(scored) * architecture.flops_per_row)

    def _read_rows(self, part: str) -> Rows:
        if self is not (own := self.for_plugin(FLIGHTSW)):
            refuse_if_guarded(self.mission.steps, "reads or scores the satellite's rows")
        if part not in own.memory:
            design = self.mission.design
            labels = np.frombuffer(self.files[f"{part}/labels"], np.int64)
            features = np.frombuffer(self.files[f"{part}/features"], design.dtype)
            own.memory[part] = Rows(features.reshape(len(labels), design.feature_count), labels)
        return cast(Rows, own.memory[part])


def _refuse_difference(model: Model, use: str) -> None:
    if isinstance(model, Difference):
        raise TypeError(f"A Difference cannot be {use}. Add it to its base, or merge it")


def _masked_among(models: Sequence[Model]) -> list[Masked]:
    """The others must be empty, as a merge of nothing is."""
    masked = [each for each in models if isinstance(each, Masked)]
    if masked and any(each.updates for each in models if not isinstance(each, Masked)):
        raise TypeError("Masked updates cannot be merged with others. Mask them all")
    return masked


def pack_rows(train: Rows, held_out: Rows, feature_dtype: DTypeLike) -> dict[str, bytes]:
    """A satellite's rows, as the files that it is launched with."""
    return {
        f"{part}/{name}": np.asarray(values, dtype).tobytes()
        for part, rows in (("train", train), ("held_out", held_out))
        for name, values, dtype in (
            ("features", rows.features, feature_dtype),
            ("labels", rows.labels, np.int64),
        )
    }


class Ground(Node):
    """Mission control, with the stations as its antennas."""

    def clusters(self, deadline_ns: int = NEVER_NS) -> list[Cluster]:
        """Ask the router who can take the model and answer by the deadline, and through whom.

        While they are too few for a secure sum that flies, it is nobody.
        """
        router, masking = self.mission.router, self.mission.masking
        with self.calling(router, "clusters"):
            clusters = router.clusters(self.for_plugin(router), deadline_ns)
        if masking and clusters:
            names = (name for primary, members in clusters for name in (primary, *members))
            if (count := sum(self.mission.samples[name] > 0 for name in names)) < masking.least_updates:
                self.emit(events.RoundPutOff(count, masking.least_updates))
                clusters = []
        if clusters:
            self.emit(
                events.RolesAssigned(
                    {each.primary: list(each.members) for each in clusters}, whole_ns(deadline_ns)
                )
            )
        else:
            self.emit(NobodyChosen(whole_ns(deadline_ns)))
        return clusters

    def begin_sum(self, model: Model, names: Sequence[str], deadline_ns: int) -> Model:
        """The model to hand to a round's satellites. While a secure sum flies, it carries the sum's terms."""
        if (masking := self.mission.masking) is None:
            return model
        handed_out = model.with_parameters(model.parameters)
        with self.calling(masking, "begin"):
            handed_out.terms = masking.begin(self.for_plugin(masking), names, whole_ns(deadline_ns))
        return handed_out

    async def open_sum(self, models: Iterable[Model], base: Model) -> Model:
        """As `merge`, for all that has come of the newest sum. Taking its masks off takes mission time.

        If it cannot be opened, its updates are dropped with the reason, and the result is `base`.
        """
        if (masking := self.mission.masking) is None:
            return self.merge(models, base)
        return await masking.open(self.for_plugin(masking), _masked_among(list(models)), base)

    def advance(self, current: Model, merged: Model) -> Model:
        """The aggregator's server step, such as momentum, from the current model towards a merged one."""
        if not merged.updates:
            return current
        aggregator, architecture = self.mission.aggregator, self.mission.architecture
        before, after = (np.asarray(each.parameters, np.float64) for each in (current, merged))
        with self.calling(aggregator, "advance"):
            stepped = architecture.checked(
                aggregator.advance(before, after, self.for_plugin(aggregator).state)
            )
        parameters = np.array(stepped, self.mission.design.dtype)
        parameters[architecture.statistics_slice] = after[architecture.statistics_slice]
        return merged.with_parameters(parameters)

    def finish_with(self, model: Model, round_number: int, reason: str = "rounds") -> None:
        """End the mission with a model that has reached the ground as its result.

        It is scored for its round, in place of any that was published for that round on board.
        """
        self.emit(events.MissionFinished(reason, round_number, list(model.updates), self._scorable(model)))
