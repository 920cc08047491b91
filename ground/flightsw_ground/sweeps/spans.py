"""The values that a search may give a setting, from its declaration and its value in the scenario."""

import math
import re
from dataclasses import Field, dataclass, is_dataclass
from typing import Any, get_args

from flightsw import InputError
from flightsw.hookspecs import table_of
from flightsw_ground.scenario.groups import hardware_keys
from flightsw_ground.scenario.loading import Setup
from flightsw_ground.scenario.validation import hints, option_fields
from flightsw_ground.suggestions import suggest
from flightsw_ground.sweeps.search import SearchSpan

_DEPTH = 1e-6
"""A setting that may be zero is lowered to this share of its start."""
_INSIDE = 1e-3
_LONG = 1e15


@dataclass(frozen=True)
class _Option:
    field: Field[Any]
    kinds: set[Any]
    value: Any


def span_of(setup: Setup, key: str) -> SearchSpan:
    options = _numeric_options(setup)
    if key not in options:
        raise InputError(f"{key} is not a number that this scenario sets. {suggest(key, list(options))}")
    option, bounds = options[key], options[key].field.metadata
    whole = float not in option.kinds
    step = 1 if whole else _INSIDE * abs(bounds.get("gt") or bounds.get("lt") or 0)
    least, most = (
        bounds.get("ge", bounds.get("gt", 0) + step),
        bounds.get("le", bounds.get("lt", 1e18) - step),
    )
    given = option.value if isinstance(option.value, int | float) else None
    if _is_in_decibels(key):
        least, most, given = 10 ** (least / 10), 10 ** (most / 10), 10 ** ((given or 0) / 10)
    start = given if given and given > 0 else math.sqrt(max(least, _INSIDE) * most)
    least = max(least, 0) if whole or least > 0 else start * _DEPTH
    return SearchSpan(round(start) if whole else start, least, most, whole)


def setting_of(key: str, amount: float) -> float:
    """A search compares amounts by their ratio, so it takes decibels as the power that they stand for."""
    value = round(10 * math.log10(amount), 4) if _is_in_decibels(key) else amount
    return int(value) if value == int(value) and value < _LONG else value


def _is_in_decibels(key: str) -> bool:
    return bool(re.search("_db[wi]?(_k)?$", key))


def _numeric_options(setup: Setup) -> dict[str, _Option]:
    hardware = set(hardware_keys())
    plugins = (*setup.optional, *setup.plugins.values())
    tables = [("", setup.scenario), *((f"{table_of(plugin)}.", plugin) for plugin in plugins)]
    options = {key: option for prefix, table in tables for key, option in _options_of(table, prefix).items()}
    return options | {
        f"groups.{name}.{key}": option
        for name, scenario in setup.groups.items()
        for key, option in _options_of(scenario, "").items()
        if name and key in hardware
    }


def _options_of(table: Any, prefix: str) -> dict[str, _Option]:
    options: dict[str, _Option] = {}
    for field in option_fields(table):
        value, annotation = getattr(table, field.name), hints(type(table))[field.name]
        kinds = {int, float} & {annotation, *get_args(annotation)}
        if is_dataclass(value):
            options |= _options_of(value, f"{prefix}{field.name}.")
        elif kinds and Ellipsis not in get_args(annotation) and not isinstance(value, tuple):
            options[prefix + field.name] = _Option(field, kinds, value)
    return options
