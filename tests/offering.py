"""Makes a plugin object of some classes, for a mission that flies inline."""

from flightsw import hookimpl
from flightsw.hookspecs import ALL_KINDS


def offering(*classes):
    """All are of one kind, and subclass its contract."""
    hook = ALL_KINDS[classes[0].plugin_kind].hook
    return type(f"Offers{classes[0].__name__}", (), {hook: hookimpl(lambda self: classes)})()
