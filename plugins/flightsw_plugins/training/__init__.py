"""Training modes: who trains what, and when."""

from flightsw import TrainingMode, hookimpl
from flightsw_plugins.training.asynchronous import Asynchronous
from flightsw_plugins.training.flat import Flat
from flightsw_plugins.training.orbital import Orbital
from flightsw_plugins.training.sequential import Sequential
from flightsw_plugins.training.simultaneous import Simultaneous


@hookimpl
def training_modes() -> list[type[TrainingMode]]:
    return [Simultaneous, Sequential, Asynchronous, Flat, Orbital]
