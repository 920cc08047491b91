"""The defaults that come with a choice of plugins, and that go when the plugin is replaced.

A run's scenario.toml spells out every setting, defaults included. So a value is taken for a default, and not
for the user's choice, when it is the default of a plugin that the same file picks.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeAlias

from flightsw.hookspecs import KINDS, table_of
from flightsw_ground.scenario.layers import Setting, Typed, flatten
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import as_table

Chosen: TypeAlias = Mapping[str, type[Any]]
"""Plugin classes, by kind."""


def picker(kind: str) -> str:
    """The key that picks a plugin of this kind."""
    return f"{KINDS[kind].table}.{KINDS[kind].key}"


def suggested_settings(plugin: type[Any]) -> dict[str, Any]:
    """The defaults that a learner or a mode brings."""
    router = {picker("router"): plugin.default_router} if plugin.plugin_kind == "mode" else {}
    return {**router, **plugin.default_settings}


def suggested_rate(chosen: Chosen) -> dict[str, float]:
    """The learner's own default rate for the optimiser, as a setting, if it has one."""
    rate = chosen["learner"].default_rates.get(chosen["optimizer"].name)
    return {} if rate is None else {"training.learning_rate": rate}


def inherited(layer: Mapping[str, Setting], before: Chosen, after: Chosen) -> list[str]:
    """The keys of a layer that only repeat a default of its own plugins, `before`, which `after` changes."""
    defaults, changed = _defaults(Scenario, ""), set[str]()
    for kind, cls in before.items():
        options = _defaults(cls, f"{table_of(cls)}.")
        defaults |= options
        if after.get(kind, cls) is not cls:
            changed |= options.keys()
    if {"learner", "optimizer"} <= before.keys() & after.keys():
        defaults |= suggested_rate(before)
        if suggested_rate(before) != suggested_rate(after):
            changed.add("training.learning_rate")
    for kind in (kind for kind in ("learner", "mode") if kind in before):
        defaults |= as_table(suggested_settings(before[kind]))
        if after.get(kind, before[kind]) is not before[kind]:
            changed |= suggested_settings(before[kind]).keys() | suggested_settings(after[kind]).keys()
    return [
        key
        for key, setting in layer.items()
        if key in changed and not isinstance(setting.value, Typed)
        if as_table(setting.value) == defaults.get(key)
    ]


def _defaults(table: type[Any], prefix: str) -> dict[str, Any]:
    return dict(flatten(as_table({field.name: field.default for field in fields(table)}), prefix))
