"""Rules for merging models."""

from flightsw import Aggregator, hookimpl
from flightsw_plugins.aggregation.averaging import FedAdam, FedAvg, FedAvgM
from flightsw_plugins.aggregation.robust import Median, TrimmedMean


@hookimpl
def aggregators() -> list[type[Aggregator]]:
    return [FedAvg, FedAvgM, FedAdam, Median, TrimmedMean]
