"""Training modes: who trains what, and when."""

from flightsw import TrainingMode, hookimpl
from flightsw_plugins.training.simultaneous import Simultaneous


@hookimpl
def training_modes() -> list[type[TrainingMode]]:
    return [Simultaneous]
