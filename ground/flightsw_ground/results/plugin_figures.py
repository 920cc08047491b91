"""The figures that plugins work out on the ground, from their own events."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import msgspec

from flightsw import Event, Mission
from flightsw.contracts import E, Figures, Plugin
from flightsw.executive.core import Emitted
from flightsw.executive.values import decode_as, encode_value, plain
from flightsw_ground.results.declared import Declared, qualified

FACTS = "plugin_facts"
_Values = dict[str, bool | int | float | str | None]


class _PluginEvents:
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
        self._records = {each.plugin_label: _PluginEvents() for each in self._plugins}
        self._failures: dict[str, str] = {}

    def hear(self, node: str, emitted: Emitted) -> None:
        record = self._records.get(emitted.owner)
        if record and (event_type := self._declared.events.get((emitted.owner, emitted.name))):
            record.unread[event_type].append((node, emitted.fields))

    def added_to_summary(self, summary: dict[str, Any], reserved: Container[str]) -> dict[str, Any]:
        """A figure whose name is taken is kept under its plugin's label. One that fails leaves a note."""
        summary, facts = dict(summary), list[tuple[str, str]]()
        for plugin in self._plugins:
            with self._noting_failure(plugin):
                figures = self._figures_of(plugin)
                for name, value in _checked(figures.summary).items():
                    is_taken = name in summary or name in reserved
                    summary[qualified(plugin.plugin_label, name) if is_taken else name] = value
                facts += msgspec.convert(figures.facts, dict[str, str]).items()
        summary["notes"] = [*summary["notes"], *self._failures.values()]
        return summary | ({FACTS: facts} if facts else {})

    def add_to_satellites(self, rows: list[dict[str, Any]]) -> None:
        for plugin in self._plugins:
            with self._noting_failure(plugin):
                columns = self._figures_of(plugin).satellites.items()
                cells = [_checked({name: cell(row["satellite"]) for name, cell in columns}) for row in rows]
                for row, own in zip(rows, cells, strict=True):
                    for name, value in own.items():
                        row[qualified(plugin.plugin_label, name) if name in row else name] = value

    def _figures_of(self, plugin: Plugin) -> Figures:
        return plugin.figures(self._mission, self._records[plugin.plugin_label])

    @contextmanager
    def _noting_failure(self, plugin: Plugin) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The mission's own results are worth more than a plugin's figures.
            label = plugin.plugin_label
            self._failures[label] = f"The {label} failed to give its figures: {error!r}"


def _checked(values: Mapping[str, Any]) -> _Values:
    return msgspec.convert(msgspec.to_builtins(dict(values), enc_hook=plain), _Values)
