"""The figures that plugins work out on the ground, from their own events."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any, cast

import msgspec

from flightsw import Event, Mission
from flightsw.contracts import E, Figures, Plugin
from flightsw.executive.core import Emitted
from flightsw.executive.values import decode_as, encode_value, plain
from flightsw_ground.results.declared import Declared, qualified

FACTS = "plugin_facts"
_Values = dict[str, bool | int | float | str | None]


class _Record:
    """One plugin's `Recorded`. Events are given their types only as it asks, so that any error is its own."""

    def __init__(self) -> None:
        self.unread: defaultdict[type[Event], list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        self._read: defaultdict[type[Event], dict[str, list[Event]]] = defaultdict(dict)

    def by_node(self, event_type: type[E]) -> Mapping[str, Sequence[E]]:
        events = [
            (node, decode_as(encode_value(fields), event_type)) for node, fields in self.unread[event_type]
        ]
        del self.unread[event_type]
        for node, event in events:
            self._read[event_type].setdefault(node, []).append(event)
        return cast(Mapping[str, Sequence[E]], self._read[event_type])


class PluginFigures:
    def __init__(self, mission: Mission, declared: Declared) -> None:
        self._mission = mission
        self._declared = declared
        self._plugins = [each for each in mission.plugins if type(each).figures is not Plugin.figures]
        self._records = {each.plugin_label: _Record() for each in self._plugins}

    def hear(self, node: str, emitted: Emitted) -> None:
        record = self._records.get(emitted.owner)
        if record and (event_type := self._declared.events.get((emitted.owner, emitted.name))):
            record.unread[event_type].append((node, emitted.fields))

    def added_to_summary(self, summary: dict[str, Any], reserved: Container[str]) -> dict[str, Any]:
        """A figure whose name is taken is kept under its plugin's label. One that fails leaves a note."""
        summary, facts = dict(summary), list[tuple[str, str]]()
        for label, figures in self._figures().items():
            if isinstance(figures, Exception):
                summary["notes"] = [*summary["notes"], f"The {label} failed to give its figures: {figures!r}"]
                continue
            for name, value in figures.summary.items():
                summary[qualified(label, name) if name in summary or name in reserved else name] = value
            facts += figures.facts.items()
        return summary | ({FACTS: facts} if facts else {})

    def add_to_satellites(self, rows: list[dict[str, Any]]) -> None:
        for label, figures in self._figures().items():
            for name, values in () if isinstance(figures, Exception) else figures.satellites.items():
                for row in rows:
                    row[qualified(label, name) if name in row else name] = values.get(row["satellite"])

    def _figures(self) -> dict[str, Figures | Exception]:
        found: dict[str, Figures | Exception] = {}
        for plugin in self._plugins:
            label = plugin.plugin_label
            try:
                given = msgspec.to_builtins(
                    plugin.figures(self._mission, self._records[label]), enc_hook=plain
                )
                found[label] = Figures(
                    *msgspec.convert(given, tuple[_Values, dict[str, _Values], dict[str, str]])
                )
            except Exception as error:  # The mission's own results are worth more than a plugin's figures.
                found[label] = error
        return found
