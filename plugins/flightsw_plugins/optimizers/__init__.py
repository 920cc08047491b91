"""Local optimisers."""

from flightsw import Optimizer, hookimpl
from flightsw_plugins.optimizers.cobyla import Cobyla
from flightsw_plugins.optimizers.descent import Adam, Sgd, Spsa


@hookimpl
def optimizers() -> list[type[Optimizer]]:
    return [Adam, Cobyla, Sgd, Spsa]
