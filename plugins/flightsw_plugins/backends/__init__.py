"""The backend that flies. The others are in flightsw_hil."""

from flightsw import Backend, hookimpl
from flightsw_plugins.backends.native import Native


@hookimpl
def backends() -> list[type[Backend]]:
    return [Native]
