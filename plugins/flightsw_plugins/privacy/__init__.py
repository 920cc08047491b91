"""What keeps a satellite's rows and updates from those who carry and merge them."""

from flightsw import hookimpl
from flightsw.learning import UpdateStep
from flightsw_plugins.privacy.noise import DifferentialPrivacy


@hookimpl
def update_steps() -> list[type[UpdateStep]]:
    return [DifferentialPrivacy]
