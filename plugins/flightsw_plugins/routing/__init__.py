"""Routers: who takes part in a round, and each message's next hop."""

from flightsw import Router, hookimpl
from flightsw_plugins.routing.primary_secondary import PrimarySecondary


@hookimpl
def routers() -> list[type[Router]]:
    return [PrimarySecondary]
