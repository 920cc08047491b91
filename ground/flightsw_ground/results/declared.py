"""The events and metrics that flightsw and a mission's plugins declare, and the name that each is kept under.

A name belongs to whoever declares it. Another plugin may use it all the same: its own is then kept as
"KIND NAME: name", and never mistaken for the other.
"""

from collections.abc import Iterable
from inspect import getdoc
from types import ModuleType
from typing import Any

from flightsw import Event, Metric
from flightsw.contracts import Plugin
from flightsw.declarations import FLIGHTSW, name_of
from flightsw.executive import events as executive, images, tracing as message_tracing
from flightsw.learning import events as learning, tracing as training_tracing
from flightsw.link import events as link
from flightsw.quantum import events as quantum

BYTES_ON_AIR = Metric("bytes_on_air", "Every byte that a radio sent.")
COMMUNICATION_S = Metric("communication_s", "Airtime and light time, over all bursts.")


def _defined_in(*modules: ModuleType) -> list[Any]:
    return [value for module in modules for value in vars(module).values()]


def _events_among(values: list[Any]) -> dict[str, type[Event]]:
    return {
        name_of(each.__name__): each for each in values if isinstance(each, type) and Event in each.__bases__
    }


_OWN = _defined_in(learning, link, executive, images, quantum)
OWN_EVENTS = _events_among(_OWN)
TRACES = _events_among(_defined_in(message_tracing, training_tracing))
"""The events that only feed the account."""
OWN_METRICS = {each.name: each for each in (*_OWN, BYTES_ON_AIR, COMMUNICATION_S) if isinstance(each, Metric)}


class Declared:
    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.events: dict[tuple[str, str], type[Event]] = {
            (FLIGHTSW, name): each for name, each in OWN_EVENTS.items()
        }
        self.metrics: dict[tuple[str, str], Metric] = {
            (FLIGHTSW, name): each for name, each in OWN_METRICS.items()
        }
        for plugin in plugins:
            for each in plugin.declares:
                if isinstance(each, Metric):
                    self.metrics[plugin.plugin_label, each.name] = each
                elif isinstance(each, type) and issubclass(each, Event):
                    self.events[plugin.plugin_label, name_of(each.__name__)] = each
        # Reversed, so that the first to declare a name keeps it.
        self._event_owners = {name: owner for owner, name in reversed(self.events)}
        self._metric_owners = {name: owner for owner, name in reversed(self.metrics)}

    def event_name(self, owner: str, name: str) -> str:
        return name if self._event_owners.get(name, owner) == owner else qualified(owner, name)

    def metric_owner(self, counter: str, name: str) -> str:
        """Whose total a count goes to."""
        owner = self._metric_owners.get(name)
        return owner if owner and self.metrics[owner, name].shared else counter

    def metric_name(self, owner: str, name: str) -> str:
        return name if self._metric_owners.get(name, owner) == owner else qualified(owner, name)

    def as_document(self) -> dict[str, Any]:
        """For the archive, so that a report needs no plugin."""
        return {
            "events": {
                self.event_name(*key): {"description": getdoc(each), "warning": each.warning}
                for key, each in self.events.items()
            },
            "metrics": {self.metric_name(*key): each.description for key, each in self.metrics.items()},
        }


def qualified(owner: str, name: str) -> str:
    return f"{owner}: {name}"
