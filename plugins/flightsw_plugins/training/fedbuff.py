"""FedBuff, from Nguyen et al.'s "Federated Learning with Buffered Asynchronous Aggregation".

`visits.py` has the exchange. The buffer is kept as a running sum, so it costs one model whatever its size.
"""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

from flightsw import Difference, Ground, InputError, Mission, Model, option
from flightsw_plugins.aggregation.averaging import FedAvg
from flightsw_plugins.training.passes import passes
from flightsw_plugins.training.requirements import WEIGHTED_MEANS
from flightsw_plugins.training.visits import Upload, Visits, global_model


@dataclass(frozen=True)
class FedBuff(Visits):
    """Satellites upload differences, and the ground steps along the mean of each full buffer."""

    name = "fedbuff"
    default_settings: ClassVar[dict[str, object]] = Visits.default_settings | {
        "training.weighting": "uniform"
    }
    aggregators = WEIGHTED_MEANS

    buffer_size: int = option(10, "How many uploads make a round.", ge=1, le=1_000_000)

    def prepare(self, mission: Mission) -> Self:
        prepared, plan = super().prepare(mission), mission.plan
        uploads = sum(len(list(passes(plan, name, 0))) - 1 for name in prepared.participants)
        if uploads < self.buffer_size:
            raise InputError(
                f"training.buffer_size is {self.buffer_size}, but this mission's passes allow {uploads} "
                "uploads, so no round would end. Lower it, raise duration_s, or add a station."
            )
        return prepared

    def to_upload(self, trained: Model, fetched: Model) -> Model:
        return trained - fetched

    def merge(self, ground: Ground, model: Model, upload: Upload) -> Model | None:
        """w += the mean of (1 + staleness)^-p * difference_k, where staleness is counted in rounds."""
        mission, difference = ground.mission, cast(Difference, upload.model)
        staleness = model.round_number - difference.round_number
        weight = self.share(mission, upload.sender) * len(self.participants)
        weight /= (1 + staleness) ** cast(FedAvg, mission.aggregator).staleness_exponent
        step = weight * difference.parameters
        # Old differences add up to more than was meant, which could take a variance below zero. So running
        # statistics go to the mean of the satellites' own values.
        statistics = mission.architecture.statistics_slice
        own_values = ground.state[f"fetched/{upload.sender}"] + difference.parameters[statistics]
        step[statistics] = own_values - model.parameters[statistics]

        buffer = difference.with_parameters(step)
        if "buffer" in ground.state:
            buffer = ground.state.pop("buffer") + buffer
        if len(buffer.updates) < self.buffer_size:
            ground.state["buffer"] = buffer
            return None
        return ground.advance(model, model + buffer / self.buffer_size)

    async def hand_out(self, ground: Ground, name: str, *, requested: bool) -> None:
        statistics = ground.mission.architecture.statistics_slice
        ground.state[f"fetched/{name}"] = global_model(ground).parameters[statistics]
        await super().hand_out(ground, name, requested=requested)
