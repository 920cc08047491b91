"""What keeps a satellite's rows and updates from those who carry and merge them."""

from flightsw import hookimpl
from flightsw.learning import UpdateStep


@hookimpl
def update_steps() -> list[type[UpdateStep]]:
    return []
