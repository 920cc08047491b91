"""Events and metrics, declared as types. The archive, the report and the reference all follow from them.

Each belongs to whoever declares it. flightsw's own, on which the record of a mission rests, are those that
its package declares. A plugin that uses one of their names for itself gets an event or a metric of its own.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import msgspec

FLIGHTSW = "flightsw"
"""Stands where a plugin's label would, for what no plugin did or owns."""


class Event(msgspec.Struct, omit_defaults=True):
    """Something that happened. Subclass it with fields and a docstring, and give one to `node.emit`.

    Its name in the archive is the class's, in snake case.
    """

    warning: ClassVar[str | None] = None
    """If it means trouble, how the report counts it: "link|links fell silent" gives both numbers."""
    code: ClassVar[int | None] = None
    """The number by which telemetry reports one of flightsw's own events."""


@dataclass(frozen=True)
class Metric:
    """A total over all nodes, which appears in the summary. Add to it with `node.count`."""

    name: str
    description: str
    shared: bool = False
    """Whether every plugin that counts under this name adds to the one total."""


@cache
def name_of(class_name: str, separator: str = "_") -> str:
    """The name of an event or a command: `LinkSilent` is `link_silent`, or with a hyphen `link-silent`."""
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", separator, class_name).lower()


def worded(warning: str, count: int) -> str:
    return re.sub(r"(\S+)\|(\S+)", r"\1" if count == 1 else r"\2", warning)


@cache
def is_flightsws(event_type: type[Event]) -> bool:
    """Whether an event is one of flightsw's own, and not a plugin's."""
    return event_type.__module__.startswith(f"{FLIGHTSW}.")
