"""Routers: who takes part in a round, and each message's next hop."""

from flightsw import Router, hookimpl
from flightsw_plugins.routing.contact_graph import ContactGraph
from flightsw_plugins.routing.direct import Direct
from flightsw_plugins.routing.primary_secondary import PrimarySecondary
from flightsw_plugins.routing.ring import Ring


@hookimpl
def routers() -> list[type[Router]]:
    return [PrimarySecondary, Ring, Direct, ContactGraph]
