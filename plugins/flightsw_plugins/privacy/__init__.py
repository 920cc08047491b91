"""What keeps a satellite's rows and updates from those who carry and merge them."""

from flightsw import Service, hookimpl
from flightsw.learning import UpdateStep
from flightsw_plugins.privacy.noise import DifferentialPrivacy
from flightsw_plugins.privacy.secure_sum import SecureSum


@hookimpl
def services() -> list[type[Service]]:
    return [SecureSum]


@hookimpl
def update_steps() -> list[type[UpdateStep]]:
    return [DifferentialPrivacy]
